find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
# Debian's own Python, which is the one that sees Debian's modules.
find_program(RATEWELL_PYTHON python3 HINTS /usr/bin REQUIRED)

add_library(test_redis STATIC support/redis_server.cpp)
ratewell_configure(test_redis)
target_include_directories(test_redis PUBLIC .)
target_link_libraries(test_redis PUBLIC ratewell_store)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
list(FILTER unit_sources EXCLUDE REGEX "/redis_server\\.cpp$")
add_executable(unit_tests ${unit_sources})
ratewell_configure(unit_tests)
target_compile_definitions(unit_tests PRIVATE RATEWELL_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
# Optimising the tests themselves would double the time that they take to build.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE test_redis ratewell_replay ratewell_server GTest::gmock rapidcheck)

add_test(NAME unit COMMAND unit_tests --gtest_brief=1 --gtest_filter=-*Threads*:*Simulation*)
add_test(NAME unit.simulation COMMAND unit_tests --gtest_brief=1 --gtest_filter=Simulation*)
add_test(NAME unit.fleet_simulation COMMAND unit_tests --gtest_brief=1 --gtest_filter=FleetSimulation*)
add_test(NAME unit.threads COMMAND unit_tests --gtest_brief=1 --gtest_filter=*Threads*)

file(GLOB e2e_files CONFIGURE_DEPENDS e2e/test_*.py)
foreach(file ${e2e_files})
  cmake_path(GET file STEM stem)
  string(REPLACE test_ e2e. name ${stem})
  add_test(NAME ${name} COMMAND ${RATEWELL_PYTHON} -B -m pytest -q --tb=short -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR})
endforeach()

# Run under ThreadSanitizer.
set_property(TEST unit.threads e2e.batch e2e.cluster e2e.connections e2e.dashboard e2e.decision_log e2e.fleet e2e.fleet_view
  e2e.grpc e2e.ledger e2e.listener_tls e2e.outages e2e.overrides e2e.redis e2e.reload e2e.resp e2e.sentinel e2e.state_on_disk
  e2e.stopping e2e.tls APPEND PROPERTY LABELS threaded)
# Run against other versions of Redis, and Valkey.
set_property(TEST unit e2e.cluster e2e.fleet e2e.fleet_view e2e.outages e2e.overrides e2e.redis e2e.replay e2e.sentinel
  e2e.tls APPEND PROPERTY LABELS store)
