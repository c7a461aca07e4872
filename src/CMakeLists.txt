find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

ratewell_layer(base
  LIBRARIES absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::strings fmt::fmt Threads::Threads)

if(RATEWELL_FATAL_ASSERTIONS)
  target_compile_definitions(ratewell_base PRIVATE RATEWELL_FATAL_ASSERTIONS)
endif()

ratewell_layer(algorithms
  USES base
  LIBRARIES absl::time)

ratewell_layer(io
  USES base
  LIBRARIES Boost::headers OpenSSL::SSL)

ratewell_layer(model
  USES algorithms
  LIBRARIES absl::btree absl::inlined_vector OpenSSL::Crypto PkgConfig::sodium)

ratewell_layer(store
  USES io model
  LIBRARIES absl::flat_hash_map PkgConfig::hiredis PkgConfig::sqlite)

include(store/redis/script/embed.cmake)

ratewell_layer(rules
  USES model
  LIBRARIES absl::flat_hash_set PkgConfig::utf8proc yaml-cpp)

ratewell_layer(limiter
  USES rules store)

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
  USES limiter messages pages wire
  LIBRARIES absl::node_hash_map PkgConfig::nghttp2)
ratewell_read(server/http/openapi.json openapi)
ratewell_embed(ratewell_server ratewell::http::openapi_document "${openapi}")

ratewell_layer(replay
  USES limiter pages wire
  LIBRARIES ZLIB::ZLIB)

ratewell_layer(cli
  USES replay server
  LIBRARIES spdlog::spdlog_header_only)

add_executable(ratewell_program cli/main.cpp)
add_custom_command(TARGET ratewell_program POST_BUILD
  COMMAND ratewell_program --man > ${PROJECT_BINARY_DIR}/ratewell.1)
ratewell_configure(ratewell_program)
target_compile_definitions(ratewell_program PRIVATE RATEWELL_VERSION="${PROJECT_VERSION}")
target_link_libraries(ratewell_program PRIVATE ratewell_cli CLI11::CLI11)
set_target_properties(ratewell_program PROPERTIES
  OUTPUT_NAME ratewell RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
