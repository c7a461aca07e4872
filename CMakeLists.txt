cmake_minimum_required(VERSION 3.25)
project(ratewell VERSION 0.1.0 LANGUAGES CXX)

option(RATEWELL_BUILD_PROGRAM "Build the ratewell program and the examples" ${PROJECT_IS_TOP_LEVEL})
option(RATEWELL_BUILD_TESTS "Build the tests and benchmarks" OFF)

include(cmake/Layers.cmake)
add_subdirectory(src)

if(RATEWELL_BUILD_PROGRAM)
  add_subdirectory(examples)
endif()
if(RATEWELL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
