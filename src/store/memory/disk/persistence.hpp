#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/instant.hpp"
#include "base/periodic_thread.hpp"
#include "store/memory/disk/state_file.hpp"
#include "store/memory/disk/state_folder.hpp"
#include "store/memory/memory_overrides.hpp"
#include "store/memory/memory_store.hpp"

namespace ratewell::memory {

/// Keeps a memory store's state in a folder: loads it, saves it every few seconds on a thread of
/// its own, and once more when it is destroyed.
///
/// A save appends one segment for each shard, with the states that changed. Once a shard's segments
/// are mostly out of date, a whole copy replaces them. The overrides count as one more shard.
class Persistence {
 public:
  /// Throws `ConfigError` if another process keeps the folder for longer than `patience`, if the
  /// format is newer, or if what may not be forgotten does not fit. Any other trouble is a warning.
  Persistence(MemoryStore& store, MemoryOverrides& overrides, std::filesystem::path folder,
              std::chrono::milliseconds patience, Log log);
  ~Persistence();

  [[nodiscard]] const DigestSalt& salt() const { return header_.salt; }
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// How much a kill would lose now.
  [[nodiscard]] Micros unsaved_for() const;

 private:
  void load();
  void restore(Slot<State>&& record, Time now);
  void set_aside();

  [[nodiscard]] bool can_put_off_saving();
  void save();
  void save_changes();
  void save_to_a_new_file();
  /// Returns the size of a whole copy if it made one, and else 0.
  std::size_t save_shard(std::uint32_t index, bool must_copy, bool may_copy);

  void save_overrides(bool must_copy);
  void set_problem(const std::optional<std::string>& problem);
  void add_warning(const std::string& warning);

  MemoryStore& store_;
  MemoryOverrides& overrides_;
  std::filesystem::path folder_path_;
  std::filesystem::path file_path_;
  Log log_;
  std::unique_ptr<StateFolder> folder_;
  /// Null if the next save must start a new file.
  std::unique_ptr<StateFile> file_;
  /// Whatever is at `file_path_` has been read into the store, or written from it.
  bool is_file_ours_ = false;
  std::string why_not_ours_ = "could not be used";
  StateFile::Header header_;
  /// For each shard, the bytes of its segments in the file.
  std::vector<std::size_t> bytes_on_disk_;
  std::size_t next_to_copy_ = 0;
  Micros last_save_took_{};

  std::atomic<Instant> saved_up_to_ = std::chrono::steady_clock::now();
  mutable std::mutex mutex_;
  std::optional<std::string> problem_;
  std::vector<std::pair<std::string, Instant>> passing_warnings_;
  std::optional<PeriodicThread> saver_;
};

}  // namespace ratewell::memory
