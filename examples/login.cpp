// Tries to log in four times under a limit of three a minute.
// With a store URL as its argument, every run shares the limit through Redis.

#include <iostream>

#include <ratewell/ratewell.hpp>

int main(int argc, char** argv) try {
  ratewell::Limiter limiter(ratewell::Rules::from_rate("3/minute"),
                            {.store = argc > 1 ? argv[1] : "memory"});

  for (int attempt = 1; attempt <= 4; ++attempt) {
    const ratewell::Decision decision = limiter.check({.key = "alice"});
    if (decision.allowed()) {
      std::cout << "allowed, " << decision.limits[0].remaining << " left\n";
    } else if (const auto wait = decision.retry_after()) {
      std::cout << "denied, retry in " << wait->count() << " ms\n";
    } else if (const ratewell::Failed* failure = decision.failure()) {
      std::cout << "no decision: " << failure->message << "\n";
    }
  }
} catch (const ratewell::ConfigError& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
