// Compares a whole check on the memory store under 10,000 exact-match rules with one under 10.
// Both get the same 10,000 subjects in the same scattered order, and each request fits one rule.

#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

#include <ratewell/ratewell.hpp>

#include "timing.hpp"

namespace {

constexpr int subjects = 10'000;
constexpr int passes = 30;
constexpr int rounds = 9;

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

  double nanos_for_each() {
    const double seconds = bench::seconds_for([this] {
      for (int i = 0; i < passes * subjects; ++i) {
        const ratewell::Decision decision = limiter_.check(requests_[i % subjects]);
        if (!decision.allowed() || decision.limits.size() != 1)
          throw std::runtime_error("no match");
      }
    });
    return seconds * 1e9 / (passes * subjects);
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
};

bool compare() {
  Contender few(10);
  Contender many(10'000);
  std::vector<double> under_few;
  std::vector<double> under_many;
  for (int round = 0; round < rounds; ++round) {
    under_few.push_back(few.nanos_for_each());
    under_many.push_back(many.nanos_for_each());
  }
  bench::report("a check under 10 rules, ns", under_few);
  bench::report("a check under 10,000 rules, ns", under_many);
  return bench::report("ratio (at most 2)", bench::ratios(under_many, under_few)) <= 2;
}

}  // namespace

int main() { return bench::run(compare); }
