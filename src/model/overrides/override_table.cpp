#include "model/overrides/override_table.hpp"

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ratewell {
namespace {

/// Keeps the quick digest's key apart from the other's.
constexpr std::array<std::uint8_t, 4> hint_salt{'h', 'i', 'n', 't'};

}  // namespace

OverrideTable::OverrideTable(std::string_view key_secret, std::shared_ptr<const Clock> clock)
    : digest(key_secret),
      quick_digest(hint_salt, key_secret),
      clock_(clock ? std::move(clock) : std::make_shared<SteadyClock>()) {}

void OverrideTable::apply(std::vector<OverrideRecord> records) {
  const Time time = now();
  const std::scoped_lock lock(lock_);
  for (OverrideRecord& record : records) {
    remove(record.id);
    if (record.ends <= time) continue;
    const auto kept = std::make_shared<const OverrideRecord>(std::move(record));
    index_.add(kept);
    by_id_.emplace(kept->id, kept);
    by_creation_.emplace(kept->created, kept->id);
    by_end_.emplace(kept->ends, kept->id);
    ++counts_.by_action.at(static_cast<std::size_t>(kept->action));
  }
  while (!by_end_.empty() && by_end_.begin()->first <= time) remove(by_end_.begin()->second);
  counts_.total = by_id_.size();
  is_empty_ = by_id_.empty();
}

void OverrideTable::remove(OverrideId id) {
  const auto entry = by_id_.extract(id);
  if (!entry) return;
  const SharedOverride& record = entry.mapped();
  index_.remove(record);
  by_creation_.erase(Stamp(record->created, id));
  by_end_.erase(Stamp(record->ends, id));
  --counts_.by_action.at(static_cast<std::size_t>(record->action));
}

void OverrideTable::find(const std::optional<IpAddress>& ip, HintOf hint_of,
                         OverrideCandidates& found) const {
  const std::scoped_lock lock(lock_.for_reading());
  index_.find(ip, hint_of, found);
}

std::set<std::vector<std::string>> OverrideTable::name_sets() const {
  if (is_empty()) return {};
  const std::scoped_lock lock(lock_.for_reading());
  return index_.name_sets();
}

SharedOverride OverrideTable::find(OverrideId id) const {
  const std::scoped_lock lock(lock_.for_reading());
  const auto entry = by_id_.find(id);
  return entry != by_id_.end() && entry->second->ends > now() ? entry->second : nullptr;
}

std::vector<SharedOverride> OverrideTable::list(Time before, std::size_t most) const {
  const Time time = now();
  std::vector<SharedOverride> records;
  const std::scoped_lock lock(lock_.for_reading());
  for (auto next = by_creation_.upper_bound(Stamp(before, 0));
       next != by_creation_.end() && records.size() < most; ++next) {
    if (const SharedOverride& record = by_id_.at(next->second); record->ends > time)
      records.push_back(record);
  }
  return records;
}

OverrideTable::Counts OverrideTable::counts() const {
  const Time time = now();
  const std::scoped_lock lock(lock_.for_reading());
  Counts counts = counts_;
  for (const auto& [ends, id] : by_end_) {
    if (ends > time) break;
    --counts.by_action.at(static_cast<std::size_t>(by_id_.at(id)->action));
    --counts.total;
  }
  return counts;
}

}  // namespace ratewell
