foreach(name batching footprint library matching restart)
  add_executable(${name}_bench ${name}.cpp)
  ratewell_configure(${name}_bench)
  target_link_libraries(${name}_bench PRIVATE ratewell::ratewell test_redis)
endforeach()

ratewell_read(peers/bucket.lua script)
ratewell_embed(batching_bench bench::script_per_decision "${script}")
