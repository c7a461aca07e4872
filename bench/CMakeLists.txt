foreach(name batching footprint library matching overrides restart)
  add_executable(${name}_bench ${name}.cpp)
  ratewell_configure(${name}_bench)
  target_link_libraries(${name}_bench PRIVATE ratewell::ratewell test_redis)
endforeach()

ratewell_read(peers/bucket.lua script)
ratewell_embed(batching_bench bench::script_per_decision "${script}")

find_package(PkgConfig REQUIRED)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
add_executable(grpc_load grpc_load.cpp)
ratewell_configure(grpc_load)
target_link_libraries(grpc_load PRIVATE ratewell_io PkgConfig::nghttp2)
