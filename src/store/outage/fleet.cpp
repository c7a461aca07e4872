#include "store/outage/fleet.hpp"

#include <random>

#include <fmt/format.h>

namespace ratewell::outage {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds usual_interval(900);
// Processes tend to start together, and each should know of the others soon.
constexpr milliseconds quick_interval(100);
constexpr milliseconds longest_gap(2500);
constexpr milliseconds settling_time(5000);

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

}  // namespace

Fleet::Fleet(std::int64_t fixed_size) : fixed_size_(fixed_size), own_id_(random_id()) {}

std::optional<Fleet::Beat> Fleet::take_beat_if_due(Instant now) {
  const std::scoped_lock lock(mutex_);
  if (now < due_at_) return std::nullopt;
  const bool is_changing = !heard_at_ || now < changed_at_ + settling_time;
  due_at_ = now + (is_changing ? quick_interval : usual_interval);
  return Beat{is_settled(now)};
}

void Fleet::on_counted(std::int64_t count, Instant now) {
  const std::scoped_lock lock(mutex_);
  if (!heard_at_ || now - *heard_at_ > longest_gap) heard_since_ = now;
  // A Redis that restarted empty counts only those that have found it again, so a fall must last.
  if (count >= counted_) confirmed_at_ = now;
  if (!heard_at_ || count > counted_ || (is_settled(now) && now - confirmed_at_ > longest_gap)) {
    confirmed_at_ = now;
    counted_ = count;
    changed_at_ = now;
  }
  heard_at_ = now;
}

void Fleet::leave() {
  const std::scoped_lock lock(mutex_);
  due_at_ = Instant::max();
}

bool Fleet::is_settled(Instant now) const {
  return heard_at_ && now - *heard_at_ <= longest_gap && now - heard_since_ >= settling_time;
}

}  // namespace ratewell::outage
