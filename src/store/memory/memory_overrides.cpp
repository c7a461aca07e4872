#include "store/memory/memory_overrides.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "base/packing.hpp"

namespace ratewell::memory {
namespace {

constexpr std::size_t head_size = sizeof(OverrideId) + (2 * sizeof(Time)) + sizeof(std::uint32_t);

void append_override(std::string& segment, const OverrideRecord& record) {
  const std::string terms = pack_terms(record);
  pack(segment, record.id, record.created, record.ends, static_cast<std::uint32_t>(terms.size()));
  segment += terms;
}

}  // namespace

void MemoryOverrides::put(std::vector<NewOverride> overrides, Done done) {
  done(store(std::move(overrides)));
}

Result<std::vector<OverrideRecord>> MemoryOverrides::store(std::vector<NewOverride> overrides) {
  const std::scoped_lock lock(mutex_);
  const Time now = table_.now();
  std::size_t count = table_.counts().total;
  absl::flat_hash_map<OverrideId, Time> ends;
  std::vector<OverrideRecord> records;
  for (auto& [record, length] : overrides) {
    const SharedOverride older = table_.find(record.id);
    const auto [entry, is_first] = ends.try_emplace(record.id, older ? older->ends : now);
    if (is_first && !older && ++count > max_overrides) return too_many_overrides();
    record.created = last_created_ = std::max(now, last_created_ + Micros(1));
    record.ends = length ? now + *length : never_ends;
    if (record.action == OverrideAction::block) record.ends = std::max(record.ends, entry->second);
    entry->second = record.ends;
    records.push_back(std::move(record));
  }
  apply(records);
  return records;
}

void MemoryOverrides::lift(OverrideId id, Done done) {
  std::unique_lock lock(mutex_);
  const SharedOverride lifted = table_.find(id);
  if (lifted) apply({{.id = id}});
  lock.unlock();
  lifted ? done(std::vector{*lifted}) : done(no_such_override(text_of(id)));
}

void MemoryOverrides::apply(std::vector<OverrideRecord> records) {
  in_segments_ += records.size();
  if (unsaved_) {
    for (const OverrideRecord& record : records) append_override(*unsaved_, record);
  }
  table_.apply(std::move(records));
}

bool MemoryOverrides::load(std::string_view segment) {
  const std::scoped_lock lock(mutex_);
  std::vector<OverrideRecord> records;
  while (segment.size() >= head_size) {
    OverrideRecord record{.id = unpack<OverrideId>(segment),
                          .created = unpack<Time>(segment),
                          .ends = unpack<Time>(segment)};
    const std::size_t size = unpack<std::uint32_t>(segment);
    if (size > segment.size() || !unpack_terms(segment.substr(0, size), record)) return false;
    segment.remove_prefix(size);
    last_created_ = std::max(last_created_, record.created);
    records.push_back(std::move(record));
  }
  apply(std::move(records));
  return segment.empty();
}

bool MemoryOverrides::needs_saving() {
  const std::scoped_lock lock(mutex_);
  return !unsaved_ || !unsaved_->empty() || is_mostly_out_of_date();
}

MemoryOverrides::Segment MemoryOverrides::take_segment(bool must_be_whole) {
  std::unique_lock lock(mutex_);
  std::string changes = std::exchange(unsaved_, "").value_or("");
  if (!must_be_whole && !is_mostly_out_of_date()) return {std::move(changes), false};
  // Drops those that have ended.
  table_.apply({});
  const std::vector<SharedOverride> all = table_.list();
  in_segments_ = all.size();
  lock.unlock();

  std::string whole;
  for (const SharedOverride& record : all) append_override(whole, *record);
  return {std::move(whole), true};
}

}  // namespace ratewell::memory
