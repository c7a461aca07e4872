find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

ratewell_layer(base
  SOURCES clock.cpp files.cpp host_port.cpp ip_address.cpp text.cpp
  LIBRARIES absl::flat_hash_map absl::strings fmt::fmt Threads::Threads)

ratewell_layer(algorithms
  SOURCES bucket.cpp calendar.cpp sliding_log.cpp sliding_window.cpp state.cpp
  USES base
  LIBRARIES absl::time)

ratewell_layer(io
  SOURCES event_loop.cpp tls_context.cpp
  USES base
  LIBRARIES Boost::headers OpenSSL::SSL)

ratewell_layer(store
  SOURCES
    fallback.cpp state_id.cpp
    memory/memory_store.cpp memory/shard.cpp
    redis/batch.cpp redis/handshake.cpp redis/health.cpp redis/keys.cpp redis/location.cpp
    redis/node.cpp redis/redis_store.cpp redis/resp.cpp redis/scout.cpp redis/session.cpp
    redis/slots.cpp redis/socket_dialer.cpp redis/split_job.cpp redis/state_format.cpp
    redis/denials.cpp redis/pace.cpp redis/topology.cpp
  USES algorithms io
  LIBRARIES absl::flat_hash_map absl::inlined_vector PkgConfig::hiredis)

include(store/redis/scripts/embed.cmake)

ratewell_layer(rules
  SOURCES
    attributes.cpp canonical.cpp condition.cpp envoy_config.cpp envoy_resolve.cpp match_index.cpp
    quota_spec.cpp rate.cpp resolve.cpp rule_set.cpp rules.cpp rules_file.cpp subject.cpp yaml_tree.cpp
  USES store
  LIBRARIES absl::flat_hash_set OpenSSL::Crypto PkgConfig::sodium yaml-cpp)

ratewell_layer(limiter
  SOURCES backend.cpp call.cpp callbacks.cpp engine.cpp limiter.cpp threaded_store.cpp
  USES rules)

# What users link: the layers' code, with only the public headers in sight.
add_library(ratewell INTERFACE)
add_library(ratewell::ratewell ALIAS ratewell)
target_compile_features(ratewell INTERFACE cxx_std_20)
target_include_directories(ratewell INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ratewell INTERFACE $<LINK_ONLY:ratewell_limiter>)

if(NOT RATEWELL_BUILD_PROGRAM)
  return()
endif()

find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET protobuf)
find_program(RATEWELL_PROTOC protoc HINTS ${protobuf_PREFIX}/bin REQUIRED)

ratewell_layer(wire
  SOURCES decision_json.cpp request_fields.cpp request_json.cpp site_request.cpp
  USES rules
  LIBRARIES Boost::json)

ratewell_layer(pages)
include(pages/embed.cmake)

# Generated when configuring, so that the linter finds the headers.
add_library(ratewell_messages STATIC)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/messages)
file(MAKE_DIRECTORY ${generated})
foreach(proto server/envoy/ratelimit.proto server/grpc/health.proto)
  cmake_path(GET proto PARENT_PATH folder)
  cmake_path(GET proto STEM name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${proto})
  if(${CMAKE_CURRENT_SOURCE_DIR}/${proto} IS_NEWER_THAN ${generated}/${name}.pb.cc)
    execute_process(COMMAND ${RATEWELL_PROTOC} --cpp_out=${generated} -I${folder} ${proto}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
  endif()
  target_sources(ratewell_messages PRIVATE ${generated}/${name}.pb.cc)
endforeach()
set_target_properties(ratewell_messages PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(ratewell_messages SYSTEM PUBLIC ${generated})
target_link_libraries(ratewell_messages PUBLIC PkgConfig::protobuf)

ratewell_layer(server
  SOURCES
    admin_access.cpp connection.cpp dashboard_data.cpp decision_counts.cpp denied_subjects.cpp
    file_watch.cpp listener.cpp live_rules.cpp monitor.cpp notices.cpp pipelined_protocol.cpp
    rule_book.cpp server.cpp tls_protocol.cpp
    envoy/service.cpp
    grpc/grpc_protocol.cpp grpc/incoming_call.cpp grpc/methods.cpp
    http/admin_guard.cpp http/api.cpp http/dashboard.cpp http/forwarded_request.cpp
    http/http_protocol.cpp http/message.cpp http/rate_limit_headers.cpp http/replies.cpp
    http/request_parser.cpp
    resp/command_parser.cpp resp/commands.cpp resp/resp_protocol.cpp
  USES limiter messages pages wire
  LIBRARIES absl::node_hash_map PkgConfig::nghttp2)
ratewell_read(server/http/openapi.json openapi)
ratewell_embed(ratewell_server ratewell::http::openapi_document "${openapi}")

ratewell_layer(replay
  SOURCES
    common_log.cpp json_log.cpp line_reader.cpp log_time.cpp peak_use.cpp record.cpp recording.cpp
    replayer.cpp summary_json.cpp summary_text.cpp tally.cpp traffic.cpp
  USES limiter pages wire
  LIBRARIES ZLIB::ZLIB)

ratewell_layer(cli
  SOURCES
    call.cpp common_flags.cpp flags.cpp logging.cpp man_page.cpp replay.cpp serve.cpp validate.cpp
  USES replay server
  LIBRARIES spdlog::spdlog)

add_executable(ratewell_program cli/main.cpp)
add_custom_command(TARGET ratewell_program POST_BUILD
  COMMAND ratewell_program --man > ${PROJECT_BINARY_DIR}/ratewell.1)
ratewell_configure(ratewell_program)
target_compile_definitions(ratewell_program PRIVATE RATEWELL_VERSION="${PROJECT_VERSION}")
target_link_libraries(ratewell_program PRIVATE ratewell_cli CLI11::CLI11)
set_target_properties(ratewell_program PROPERTIES
  OUTPUT_NAME ratewell RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
