#include "replay/summary/traffic.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace ratewell::replay {
namespace {

constexpr std::int64_t most_steps = 240;

/// Each is a multiple of the one before.
std::chrono::seconds step_after(std::chrono::seconds step) {
  constexpr std::array round{5, 10, 30, 60, 300, 600, 1800, 3600, 10'800, 21'600, 43'200, 86'400};
  const auto* next = std::ranges::upper_bound(round, step.count());
  return next != round.end() ? std::chrono::seconds(*next) : 2 * step;
}

Outcomes& step_at(Traffic& traffic, Time time) {
  const auto index = static_cast<std::size_t>((time - traffic.start) / traffic.step);
  if (index >= traffic.steps.size()) traffic.steps.resize(index + 1);
  return traffic.steps[index];
}

Traffic poured_into(Traffic wider, const Traffic& from) {
  for (Time time = from.start; const Outcomes& outcomes : from.steps) {
    Outcomes& sum = step_at(wider, std::exchange(time, time + from.step));
    sum.allowed += outcomes.allowed;
    sum.denied += outcomes.denied;
  }
  return wider;
}

}  // namespace

void add_outcome(Traffic& traffic, Time time, bool is_allowed) {
  if (traffic.steps.empty()) traffic.start = round_down(time, traffic.step);
  while (time >= traffic.start + most_steps * traffic.step) {
    const std::chrono::seconds step = step_after(traffic.step);
    traffic = poured_into({round_down(traffic.start, step), step}, traffic);
  }
  step_at(traffic, time).add(is_allowed);
}

Traffic on_steps_of(const Traffic& whole, const Traffic& part) {
  if (part.steps.empty()) return {whole.start, whole.step};
  return poured_into({whole.start, whole.step, std::vector<Outcomes>(whole.steps.size())}, part);
}

}  // namespace ratewell::replay
