#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/event_loop.hpp"
#include "io/tls_context.hpp"
#include "model/subject.hpp"
#include "ratewell/options.hpp"
#include "store/memory/memory_store.hpp"
#include "store/outage/fallback.hpp"
#include "store/redis/health.hpp"
#include "store/redis/settings.hpp"
#include "store/store.hpp"

namespace ratewell {

inline constexpr std::int64_t most_nodes = 1'000'000;

bool is_memory_store(std::string_view url);

/// The store that `Options` name, as shared by all the threads of a process. Thread-safe.
class StoreFactory {
 public:
  /// Throws `ConfigError`. Redis keys outlive their state by `linger`, if that is given.
  explicit StoreFactory(const Options& options, std::optional<Micros> linger = std::nullopt);

  [[nodiscard]] bool is_redis() const { return redis_.has_value(); }
  /// A store for use on each loop alone, which must be stopped before the store is destroyed.
  /// Returns once they have made first contact. Throws `ConfigError` if Redis refuses us.
  std::vector<std::shared_ptr<Store>> stores_on(const std::vector<EventLoop*>& loops);
  /// For use on any thread.
  std::shared_ptr<Store> store_for_any_thread();

  [[nodiscard]] const Digester& digester() const { return digester_; }
  [[nodiscard]] const Log& log() const { return log_; }
  /// What an operator should mend, though calls are answered.
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// How many states this process holds: the store itself, or what it remembers of Redis.
  [[nodiscard]] std::size_t states_held() const;
  [[nodiscard]] const redis::Health& health() const { return health_; }

 private:
  Log log_;
  Digester digester_;
  redis::Health health_;
  std::optional<redis::Settings> redis_;
  std::unique_ptr<TlsContext> tls_;
  std::unique_ptr<Fallback> fallback_;
  std::shared_ptr<memory::MemoryStore> memory_;
};

}  // namespace ratewell
