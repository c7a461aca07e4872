// One of many workers that together must stay under a vendor's rate.
// Usage: example_vendor_worker RULES STORE CALLS

#include <chrono>
#include <iostream>
#include <string>

#include <ratewell/ratewell.hpp>

int main(int argc, char** argv) try {
  if (argc != 4) throw ratewell::ConfigError("usage: example_vendor_worker RULES STORE CALLS");
  ratewell::Limiter limiter(ratewell::Rules::from_file(argv[1]), {.store = argv[2]});

  for (int left = std::stoi(argv[3]); left > 0; --left) {
    if (!limiter.acquire({}, std::chrono::seconds(2)).allowed()) {
      std::cout << "putting the job back\n";
      return 1;
    }
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    std::cout << "calling the vendor at " << now / std::chrono::milliseconds(1) << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
