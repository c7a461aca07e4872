// Compares a whole check on the memory store under 10,000 exact-match rules with one under 10.
// Both get the same 10,000 subjects in the same scattered order, and each request fits one rule.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <ratewell/ratewell.hpp>

namespace {

constexpr int subjects = 10'000;
constexpr int passes = 30;
constexpr int rounds = 9;
constexpr double target_ratio = 2;

class Contender {
 public:
  explicit Contender(int rule_count) : rule_count_(rule_count), limiter_(rules()) {
    for (int i = 0; i < subjects; ++i) {
      const int subject = i * 7919 % subjects;
      requests_.push_back({{{"method", "POST"},
                            {"path", fmt::format("/api/{:05}", subject % rule_count)},
                            {"user", std::to_string(subject)}}});
    }
  }

  void measure() {
    const auto start = std::chrono::steady_clock::now();
    for (int pass = 0; pass < passes; ++pass) {
      for (const ratewell::Request& request : requests_) {
        const ratewell::Decision decision = limiter_.check(request);
        if (!decision.allowed() || decision.limits.size() != 1)
          throw std::runtime_error("no match");
      }
    }
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    nanos_.push_back(took.count() / (passes * subjects));
  }

  double report() {
    std::ranges::sort(nanos_);
    fmt::print("{:5} rules: {:.0f} ns a check ({:.0f} to {:.0f})\n", rule_count_,
               nanos_[rounds / 2], nanos_.front(), nanos_.back());
    return nanos_[rounds / 2];
  }

 private:
  [[nodiscard]] ratewell::Rules rules() const {
    std::string yaml = "limits:\n";
    for (int i = 0; i < rule_count_; ++i) {
      yaml += fmt::format(
          "- {{name: l{0}, match: {{method: POST, path: /api/{0:05}}}, per: user, "
          "rate: 1000/day, burst: 1000}}\n",
          i);
    }
    return ratewell::Rules::from_yaml(yaml);
  }

  int rule_count_;
  ratewell::Limiter limiter_;
  std::vector<ratewell::Request> requests_;
  std::vector<double> nanos_;
};

}  // namespace

int main() try {
  Contender few(10);
  Contender many(10'000);
  for (int round = 0; round < rounds; ++round) {
    few.measure();
    many.measure();
  }
  const double baseline = few.report();
  const double ratio = many.report() / baseline;
  fmt::print("ratio of medians: {:.2f} (target: at most {})\n", ratio, target_ratio);
  return ratio <= target_ratio ? 0 : 1;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
