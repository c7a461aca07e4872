#include <cstdlib>

#include <gmock/gmock.h>

int main(int argc, char** argv) {
  // One fixed seed unless RC_PARAMS names another, so that every run tries the same cases.
  setenv("RC_PARAMS", "seed=20261231 max_success=300", 0);  // NOLINT(concurrency-mt-unsafe)
  unsetenv("RATEWELL_KEY_SECRET");                          // NOLINT(concurrency-mt-unsafe)
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
