#include "store/memory/disk/persistence.hpp"

#include <algorithm>
#include <random>
#include <utility>

#include <fmt/format.h>

#include "ratewell/error.hpp"
#include "store/memory/disk/segment.hpp"

namespace ratewell::memory {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::seconds save_interval(3);
constexpr std::chrono::seconds longest_save_interval(30);
constexpr int promised_changes_a_second = 10'000;
/// Under heavier change than that, saves are spaced to take a hundredth of the time.
constexpr int idle_to_saving = 100;
/// Shards tend to go out of date together. Copying them all in one save would hold up its changes.
constexpr std::size_t most_bytes_copied = std::size_t{32} << 20U;
constexpr std::uint32_t overrides_shard = 0xFFFF'FFFF;

std::filesystem::path with_suffix(std::filesystem::path file, std::string_view suffix) {
  return file += suffix;
}

}  // namespace

Persistence::Persistence(MemoryStore& store, MemoryOverrides& overrides,
                         std::filesystem::path folder, std::chrono::milliseconds patience, Log log)
    : store_(store),
      overrides_(overrides),
      folder_path_(std::move(folder)),
      file_path_(absolute(folder_path_) / "state.db"),
      log_(std::move(log)),
      bytes_on_disk_(store.table().shards().size()) {
  std::random_device random;
  std::ranges::generate(header_.salt, [&] { return static_cast<std::uint8_t>(random()); });
  try {
    folder_ = std::make_unique<StateFolder>(folder_path_, patience, log_);
    if (std::error_code ignored; exists(file_path_, ignored)) load();
  } catch (const DiskError& error) {
    file_.reset();
    why_not_ours_ =
        fmt::format("{} ({})", error.is_damage ? "is damaged" : "could not be read", error.what());
    if (error.is_damage) set_aside();
  }
  header_.shard_count = bytes_on_disk_.size();
  // Shows at once whether the folder can be written.
  save();
  saver_.emplace(save_interval, [this] {
    if (!can_put_off_saving()) save();
  });
}

// NOLINTNEXTLINE(bugprone-exception-escape): a save that fails only reports it
Persistence::~Persistence() {
  saver_.reset();
  save();
}

void Persistence::load() {
  file_ = std::make_unique<StateFile>(file_path_, StateFile::Mode::existing);
  header_ = file_->read_header();
  // Windows that have ended must not open again.
  if (const Micros lead = store_.never_before(header_.saved_at); lead > std::chrono::minutes(1)) {
    add_warning(
        fmt::format("the clock is {} s behind the state in {}, so limits run on that later time; "
                    "to go by the clock, remove the folder",
                    lead / std::chrono::seconds(1), folder_path_.string()));
  }
  const Time now = store_.now();
  overrides_.table().set_time(now);
  bool is_well_formed = true;
  const std::uint64_t whole =
      file_->read_segments([&](std::uint32_t shard, std::string_view segment) {
        is_well_formed =
            (shard == overrides_shard
                 ? overrides_.load(segment)
                 : read_segment(segment,
                                [&](Slot<State>&& record) { restore(std::move(record), now); })) &&
            is_well_formed;
        if (shard < bytes_on_disk_.size()) bytes_on_disk_[shard] += segment.size();
      });
  if (whole != header_.segment_count || !is_well_formed)
    throw DiskError("some of it fails its checksum", true);
  is_file_ours_ = true;
  // Under another --max-memory the shards differ, and so must the segments.
  if (header_.shard_count != bytes_on_disk_.size()) file_.reset();
}

void Persistence::restore(Slot<State>&& record, Time now) {
  Table<State>& table = store_.table();
  Shard<State>& shard = table.shard_of(record.id);
  const std::scoped_lock lock(shard.mutex);
  // So that the first save drops what has expired from the file.
  shard.unsaved.has_changes = true;
  if (Slot<State>* older = shard.find(record.id)) {
    older->is_on_disk = false;
    shard.erase(record.id);
  }
  if (expires_at(record.value) <= now) return;
  if (!make_room(shard, {record.limit, record.is_shadow, 1, table.shard_bytes(), &table.pressure},
                 now)) {
    if (record.is_shadow || !record.is_protected || table.pressure.is_retired(record.limit)) {
      return table.pressure.note(
          record.is_shadow ? Pressure::Step::dropped_shadow : Pressure::Step::forgot, record.limit,
          1, now, expires_at(record.value));
    }
    // A log may load into a little more room than it had.
    if (shard.bytes_with(1) > table.shard_bytes() / 4 * 5) {
      throw ConfigError(fmt::format(
          "the subjects in {} that are out of quota, or under on_store_failure: deny, do not fit "
          "in memory; raise --max-memory, or remove the folder to start afresh",
          folder_path_.string()));
    }
  }
  Slot<State>& slot = shard.insert(record.id, record.limit, std::move(record.value));
  slot.is_shadow = record.is_shadow;
  slot.is_protected = record.is_protected;
  slot.rank = record.rank;
  slot.is_unsaved = false;
  slot.is_on_disk = true;
}

void Persistence::set_aside() {
  const auto stamp = std::chrono::system_clock::now().time_since_epoch() / Micros(1);
  const std::filesystem::path aside = with_suffix(file_path_, fmt::format(".damaged-{}", stamp));
  std::error_code error;
  rename(file_path_, aside, error);
  if (error) return;
  rename(with_suffix(file_path_, "-journal"), with_suffix(aside, "-journal"), error);
  add_warning(fmt::format(
      "the state file {}, so what could not be loaded starts afresh; it is set aside as {}",
      why_not_ours_, aside.string()));
}

/// Only above the rate of change for which the interval is promised.
bool Persistence::can_put_off_saving() {
  if (overrides_.needs_saving()) return false;
  const Micros waited = unsaved_for();
  if (waited >= std::min<Micros>(last_save_took_ * idle_to_saving, longest_save_interval))
    return false;
  std::size_t changed = 0;
  for (Shard<State>& shard : store_.table().shards()) {
    const std::scoped_lock lock(shard.mutex);
    changed += shard.unsaved.changed_states;
  }
  return std::cmp_greater(changed, waited * promised_changes_a_second / std::chrono::seconds(1));
}

void Persistence::save() {
  const Instant began = steady_clock::now();
  try {
    // Someone may have removed it, and the folder too.
    if (std::error_code ignored; !exists(file_path_, ignored)) {
      file_.reset();
      if (!exists(folder_path_, ignored)) folder_.reset();
    }
    if (!folder_)
      folder_ =
          std::make_unique<StateFolder>(folder_path_, std::chrono::milliseconds::zero(), log_);
    file_ ? save_changes() : save_to_a_new_file();
    saved_up_to_ = began;
    last_save_took_ = unsaved_for();
    set_problem(std::nullopt);
  } catch (const std::exception& error) {
    // The changes that it took are only in memory now, so the next save writes everything.
    file_.reset();
    std::error_code ignored;
    if (folder_) remove(with_suffix(file_path_, ".new"), ignored);
    const auto* disk_error = dynamic_cast<const DiskError*>(&error);
    if (disk_error != nullptr && disk_error->is_damage) is_file_ours_ = false;
    set_problem(fmt::format("cannot keep state in {}, so a restart would hand out fresh quota: {}",
                            folder_path_.string(), error.what()));
  }
}

void Persistence::save_changes() {
  const std::span shards = store_.table().shards();
  const bool has_changes = std::ranges::any_of(shards, [](Shard<State>& shard) {
    const std::scoped_lock lock(shard.mutex);
    return shard.unsaved.has_changes;
  });
  if (!has_changes && !overrides_.needs_saving()) return;
  file_->begin();
  save_overrides(/*must_copy=*/false);
  std::size_t copied = 0;
  const std::size_t first = next_to_copy_;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const std::size_t index = (first + i) % shards.size();
    if (copied < most_bytes_copied) next_to_copy_ = index;
    copied += save_shard(index, /*must_copy=*/false, /*may_copy=*/copied < most_bytes_copied);
  }
  header_.saved_at = store_.now();
  file_->commit(header_);
}

/// Beside the old file, which stays whole until this one is.
void Persistence::save_to_a_new_file() {
  const std::filesystem::path fresh = with_suffix(file_path_, ".new");
  std::error_code ignored;
  remove(with_suffix(fresh, "-journal"), ignored);
  file_ = std::make_unique<StateFile>(fresh, StateFile::Mode::create);
  file_->begin();
  save_overrides(/*must_copy=*/true);
  for (std::uint32_t index = 0; index < bytes_on_disk_.size(); ++index) {
    save_shard(index, /*must_copy=*/true, /*may_copy=*/true);
  }
  header_.saved_at = store_.now();
  file_->commit(header_);
  file_.reset();

  if (!is_file_ours_ && exists(file_path_)) set_aside();
  if (!is_file_ours_ && exists(file_path_)) throw DiskError("its file cannot be set aside", false);
  remove(with_suffix(file_path_, "-journal"), ignored);
  rename(fresh, file_path_);
  folder_->sync();
  is_file_ours_ = true;
  file_ = std::make_unique<StateFile>(file_path_, StateFile::Mode::existing);
}

std::size_t Persistence::save_shard(std::uint32_t index, bool must_copy, bool may_copy) {
  Shard<State>& shard = store_.table().shards()[index];
  std::string segment;
  std::unique_lock lock(shard.mutex);
  if (!must_copy && !shard.unsaved.has_changes) return 0;
  const auto unsaved = std::exchange(shard.unsaved, {});
  const bool is_out_of_date = bytes_on_disk_[index] > 2 * shard.bytes_in_use();
  const bool copies = must_copy || unsaved.needs_copy || (is_out_of_date && may_copy);
  // So that its turn comes even if nothing more changes.
  shard.unsaved.has_changes = is_out_of_date && !copies;

  for (const StateId& id : copies ? std::span<const StateId>() : unsaved.erased)
    append_erasure(segment, id);
  shard.for_each([&](Slot<State>& slot) {
    if (!copies && !slot.is_unsaved) return;
    append_record(segment, slot);
    slot.is_unsaved = false;
    slot.is_on_disk = true;
  });
  lock.unlock();

  if (copies) {
    file_->erase_segments_of(index);
    bytes_on_disk_[index] = 0;
  }
  if (!segment.empty()) file_->append(index, segment);
  bytes_on_disk_[index] += segment.size();
  return copies ? segment.size() : 0;
}

void Persistence::save_overrides(bool must_copy) {
  const auto [segment, is_whole] = overrides_.take_segment(must_copy);
  if (is_whole) file_->erase_segments_of(overrides_shard);
  if (!segment.empty()) file_->append(overrides_shard, segment);
}

void Persistence::set_problem(const std::optional<std::string>& problem) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(problem_, problem) == problem) return;
  problem ? log_(LogLevel::warning, *problem) : log_(LogLevel::info, "state is kept on disk again");
}

void Persistence::add_warning(const std::string& warning) {
  const std::scoped_lock lock(mutex_);
  passing_warnings_.emplace_back(warning, steady_clock::now() + std::chrono::hours(1));
  log_(LogLevel::warning, warning);
}

std::vector<std::string> Persistence::warnings() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> all;
  if (problem_) all.push_back(*problem_);
  for (const auto& [warning, until] : passing_warnings_) {
    if (steady_clock::now() < until) all.push_back(warning);
  }
  return all;
}

Micros Persistence::unsaved_for() const {
  return std::chrono::floor<Micros>(steady_clock::now() - saved_up_to_.load());
}

}  // namespace ratewell::memory
