# The program of the packages ratewell-server for pip and npm. It needs only glibc.

add_executable(ratewell_portable EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/static_fmt.cpp)
foreach(part base algorithms io model store rules limiter wire pages messages server replay cli program)
  target_sources(ratewell_portable PRIVATE $<TARGET_OBJECTS:ratewell_${part}>)
  add_dependencies(ratewell_portable ratewell_${part})
endforeach()
ratewell_configure(ratewell_portable)
set_target_properties(ratewell_portable PROPERTIES
  OUTPUT_NAME ratewell RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable)

# Debian's CMake packages name only the shared libraries.
target_link_options(ratewell_portable PRIVATE -s -static-libstdc++ -static-libgcc)
target_link_libraries(ratewell_portable PRIVATE -Wl,-Bstatic -Wl,--start-group
  -labsl_base -labsl_city -labsl_hash -labsl_int128 -labsl_low_level_hash -labsl_raw_hash_set
  -labsl_raw_logging_internal -labsl_spinlock_wait -labsl_strings -labsl_strings_internal
  -labsl_throw_delegate -labsl_time -labsl_time_zone -lboost_container -lboost_json -lcrypto -lhiredis
  -lnghttp2 -lprotobuf -lsodium -lsqlite3 -lssl -lutf8proc -lyaml-cpp -lz
  -Wl,--end-group -Wl,-Bdynamic)
