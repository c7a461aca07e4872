add_executable(batching_bench batching.cpp)
ratewell_configure(batching_bench)
target_link_libraries(batching_bench PRIVATE ratewell::ratewell test_redis)
