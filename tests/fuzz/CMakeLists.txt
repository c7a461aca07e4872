add_executable(fuzz_parsers parsers.cpp)
ratewell_configure(fuzz_parsers)
target_link_libraries(fuzz_parsers PRIVATE ratewell_replay ratewell_server)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)

# Each file of seeds/ names a target, and starts its corpus.
file(GLOB seeds CONFIGURE_DEPENDS seeds/*)
foreach(seed ${seeds})
  cmake_path(GET seed FILENAME name)
  add_test(NAME fuzz.${name}
    COMMAND fuzz_parsers -seed=1 -runs=15000 -max_len=1024 -timeout=20 -seed_inputs=${seed})
  set_tests_properties(fuzz.${name} PROPERTIES ENVIRONMENT FUZZ_TARGET=${name})
endforeach()
