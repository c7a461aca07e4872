#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "io/event_loop.hpp"
#include "io/tls_context.hpp"
#include "model/overrides/override_store.hpp"
#include "model/subject.hpp"
#include "ratewell/decision.hpp"
#include "ratewell/options.hpp"
#include "rules/native/rule_set.hpp"
#include "store/memory/disk/persistence.hpp"
#include "store/memory/memory_store.hpp"
#include "store/outage/fallback.hpp"
#include "store/redis/health.hpp"
#include "store/redis/settings.hpp"
#include "store/store.hpp"

namespace ratewell {

namespace redis {
class Messenger;
class RedisStore;
}  // namespace redis

inline constexpr std::int64_t most_nodes = 1'000'000;

bool is_memory_store(std::string_view url);

/// How the store is doing, for its operators.
struct StoreStatus {
  /// Why answers are degraded.
  std::vector<std::string> problems{};
  /// What an operator should mend, though answers are not.
  std::vector<std::string> warnings{};
  /// Of the states in this process: the store itself, or its replicas of Redis's.
  std::size_t states = 0;
  std::size_t bytes = 0;
  memory::Pressure::Counts room_made{};
  /// How many subjects have uses that Redis has not heard of.
  std::int64_t ledgers = 0;
  std::int64_t fleet_size = 1;
  /// Nothing unless state is kept on disk.
  std::optional<Micros> unsaved_for{};
};

/// The store that `Options` name, as shared by all the threads of a process. Thread-safe.
class StoreFactory {
 public:
  /// Throws `ConfigError`. Redis keys outlive their state by `linger`, if that is given.
  explicit StoreFactory(const Options& options, std::optional<Micros> linger = std::nullopt);
  ~StoreFactory();

  /// Names every limit that a request can reach. When memory is full, any other's state goes first.
  void set_limits(const RuleSet& rules, const std::set<std::string>& other_names);
  /// Loads the memory store from a folder and keeps it there. Call it before any digest is made.
  /// Throws `ConfigError` if another process holds the folder for longer than `patience`.
  void keep_state_in(const std::filesystem::path& folder, Millis patience);

  [[nodiscard]] bool is_redis() const { return redis_.has_value(); }
  /// A store for use on each loop alone, which must be stopped before the store is destroyed.
  /// Returns once they have made first contact. Throws `ConfigError` if Redis refuses us.
  std::vector<std::shared_ptr<Store>> stores_on(const std::vector<EventLoop*>& loops);
  /// For use on any thread.
  std::shared_ptr<Store> store_for_any_thread();

  /// Loads the overrides, if Redis is there, and follows them from then on. Call it once, after the
  /// stores are made; what it returns lasts as long as they do.
  OverrideStore& open_overrides();
  [[nodiscard]] const OverrideTable& overrides() const { return overrides_; }
  /// Of the first loop's store. Null unless that is Redis.
  [[nodiscard]] redis::Messenger* messenger() const;

  [[nodiscard]] const Digester& digester() const { return digester_; }
  [[nodiscard]] const Log& log() const { return log_; }
  [[nodiscard]] StoreStatus status() const;
  [[nodiscard]] bool has_lacked_memory() const {
    return memory_ && memory_->table().pressure.is_on(Time{});
  }
  [[nodiscard]] const redis::Health& health() const { return health_; }

 private:
  Log log_;
  std::string key_secret_;
  Digester digester_;
  OverrideTable overrides_;
  memory::MemoryOverrides memory_overrides_{overrides_};
  redis::Health health_;
  redis::RedisStore* first_redis_store_ = nullptr;
  std::optional<redis::Settings> redis_;
  std::unique_ptr<TlsContext> tls_;
  std::unique_ptr<outage::Fallback> fallback_;
  std::shared_ptr<memory::MemoryStore> memory_;
  std::unique_ptr<memory::Persistence> persistence_;
};

}  // namespace ratewell
