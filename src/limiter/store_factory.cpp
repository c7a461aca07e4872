#include "limiter/store_factory.hpp"

#include <algorithm>
#include <future>
#include <iostream>
#include <iterator>
#include <random>
#include <utility>

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "limiter/threaded_store.hpp"
#include "model/reservation_charges.hpp"
#include "store/redis/connection/socket_dialer.hpp"
#include "store/redis/redis_store.hpp"

namespace ratewell {
namespace {

void log_to_standard_error(LogLevel /*level*/, std::string_view line) {
  std::cerr << fmt::format("ratewell: {}\n", line);
}

/// An option that the URL makes idle is a mistake, and with TLS a dangerous one.
void check_fit(const Options& options, const redis::Location& location) {
  const TlsFiles& tls = options.tls;
  if (!location.tls && !(tls.ca.empty() && tls.certificate.empty() && tls.key.empty())) {
    throw ConfigError("a CA or client certificate needs a store that starts with rediss://");
  }
  if (!location.verifies && !tls.ca.empty()) {
    throw ConfigError("ssl_cert_reqs=none would leave the CA unused; remove it from the store URL");
  }
  if (tls.certificate.empty() && !tls.key.empty()) {
    throw ConfigError("a client key needs its certificate");
  }
  if (!location.uses_sentinel() && !options.sentinel_password.empty()) {
    throw ConfigError("a Sentinel password needs a store that starts with redis+sentinel://");
  }
  if (!options.password_file.empty() && !location.credentials.password.empty()) {
    throw ConfigError(
        "give the password in the store URL or in a file, not both; for a user with "
        "a password file, write redis://user:@host");
  }
}

redis::Settings redis_settings(const Options& options) {
  constexpr std::size_t longest_prefix = 128;
  // A brace would become the hash tag, and put every key in one Cluster slot.
  const auto is_allowed = [](char c) { return c > ' ' && c <= '~' && c != '{' && c != '}'; };
  if (options.prefix.size() > longest_prefix || !std::ranges::all_of(options.prefix, is_allowed)) {
    throw ConfigError(
        fmt::format("the prefix {} must be up to {} ASCII characters, with no space or brace",
                    quote(options.prefix), longest_prefix));
  }
  if (options.store_timeout < std::chrono::milliseconds(1) ||
      options.store_timeout > std::chrono::hours(1)) {
    throw ConfigError("the store time-out must be from 1 ms to 1 hour");
  }
  if (options.nodes < 0 || options.nodes > most_nodes) {
    throw ConfigError(fmt::format("nodes must be from 1 to {}, or 0 to count them", most_nodes));
  }
  const redis::Location location = redis::parse_url(trim(options.store)).or_throw();
  check_fit(options, location);
  return {.location = location,
          .prefix = options.prefix,
          .timeout = options.store_timeout,
          .password_file = options.password_file,
          .sentinel_credentials = {options.sentinel_user, options.sentinel_password},
          .clock = options.clock};
}

template <class Value>
void add_status(memory::Table<Value>& table, Time now, StoreStatus& status) {
  std::ranges::move(table.pressure.reports(/*degrading=*/true, now),
                    std::back_inserter(status.problems));
  std::ranges::move(table.pressure.reports(/*degrading=*/false, now),
                    std::back_inserter(status.warnings));
  status.states = table.size();
  status.bytes = table.bytes();
  status.room_made = table.pressure.counts();
}

}  // namespace

bool is_memory_store(std::string_view url) { return lower_case(trim(url)) == "memory"; }

StoreFactory::StoreFactory(const Options& options, std::optional<Micros> linger)
    : log_(options.log ? options.log : log_to_standard_error),
      key_secret_(options.key_secret.value_or(environment_variable("RATEWELL_KEY_SECRET"))),
      digester_(is_memory_store(options.store) ? Digester() : Digester(key_secret_)),
      overrides_(key_secret_, options.clock),
      health_(log_) {
  Options with_log = options;
  with_log.log = log_;
  if (is_memory_store(options.store)) {
    memory_ = std::make_shared<memory::MemoryStore>(with_log);
    return;
  }
  redis_ = redis_settings(options);
  if (linger) redis_->linger = *linger;
  // A denial is kept for a while in real time, which says nothing of a test's or a replay's clock.
  if (!options.clock || std::dynamic_pointer_cast<SystemClock>(options.clock)) {
    redis_->changes = std::make_shared<redis::ChangeTimes>();
  }
  if (redis_->location.tls)
    tls_ = std::make_unique<TlsContext>(options.tls, TlsContext::Side::client, log_);
  if (!redis_->location.verifies) {
    health_.set_warning("unverified",
                        "Redis's certificate is not verified, so anyone on the way could pose as "
                        "Redis; give the certificate as --store-ca in place of ssl_cert_reqs=none");
  }
  if (options.degrade) fallback_ = std::make_unique<outage::Fallback>(with_log);
}

StoreFactory::~StoreFactory() {
  if (const std::int64_t unheard = fallback_ ? fallback_->replicas.open_ledgers.load() : 0;
      unheard > 0) {
    log_(LogLevel::warning,
         fmt::format(
             "stopped before Redis heard of the latest uses of {} subjects, so those are lost",
             unheard));
  }
}

void StoreFactory::set_limits(const RuleSet& rules, const std::set<std::string>& other_names) {
  if (!memory_) return;
  std::map<memory::LimitId, std::string> limits;
  for (const std::string& name : other_names) limits.emplace(memory::limit_id_of(name), name);
  for (const Limit& limit : rules.limits()) {
    const Charge own{limit.name, {}, {limit.quota}};
    for (const Charge& charge : {own, open_list_of(own), record_of(own, nullptr)})
      limits.emplace(memory::limit_id_of(charge), limit.name);
    if (limit.lockout)
      limits.emplace(memory::limit_id_of(limit.name, Lockout::quota_of(*limit.lockout)),
                     limit.name);
    for (const FileOverride& each : limit.overrides)
      limits.emplace(memory::limit_id_of(limit.name, each.quota), limit.name);
  }
  memory_->table().pressure.set_limits(std::move(limits));
}

void StoreFactory::keep_state_in(const std::filesystem::path& folder, Millis patience) {
  if (!memory_ || folder.empty()) return;
  persistence_ =
      std::make_unique<memory::Persistence>(*memory_, memory_overrides_, folder, patience, log_);
  digester_ = Digester(persistence_->salt(), key_secret_);
}

std::vector<std::shared_ptr<Store>> StoreFactory::stores_on(const std::vector<EventLoop*>& loops) {
  std::vector<std::shared_ptr<Store>> stores(loops.size(), memory_);
  if (!redis_) return stores;
  redis_->loops = loops.size();
  std::vector<std::future<MaybeFailed>> outcomes;
  for (std::size_t i = 0; i < loops.size(); ++i) {
    const auto made = std::make_shared<redis::RedisStore>(
        *loops[i], redis::make_socket_dialer(*loops[i], redis_->location, tls_.get()), *redis_,
        health_, fallback_.get(), std::random_device()());
    stores[i] = made;
    if (i == 0) first_redis_store_ = made.get();
    const auto opened = std::make_shared<std::promise<MaybeFailed>>();
    outcomes.push_back(opened->get_future());
    loops[i]->post([&store = *stores[i], opened] {
      store.open([opened](MaybeFailed failure) { opened->set_value(std::move(failure)); });
    });
  }
  for (auto& outcome : outcomes) {
    if (const auto failure = outcome.get()) {
      for (EventLoop* loop : loops) loop->stop();
      throw ConfigError(failure->message);
    }
  }
  return stores;
}

OverrideStore& StoreFactory::open_overrides() {
  if (!redis_) return memory_overrides_;
  const auto loaded = std::make_shared<std::promise<void>>();
  const auto outcome = loaded->get_future();
  OverrideStore* store = nullptr;
  messenger()->context().scheduler.post([&, loaded] {
    store = &first_redis_store_->follow_overrides(overrides_, [loaded] { loaded->set_value(); });
  });
  outcome.wait();
  return *store;
}

redis::Messenger* StoreFactory::messenger() const {
  return redis_ ? &first_redis_store_->messenger() : nullptr;
}

StoreStatus StoreFactory::status() const {
  StoreStatus status{health_.problems(), health_.warnings()};
  if (const auto problem = tls_ ? tls_->problem() : std::nullopt)
    status.warnings.push_back(*problem);
  if (memory_) add_status(memory_->table(), memory_->now(), status);
  if (persistence_) {
    std::ranges::move(persistence_->warnings(), std::back_inserter(status.warnings));
    status.unsaved_for = persistence_->unsaved_for();
  }
  if (fallback_) {
    add_status(fallback_->replicas.table, fallback_->replicas.clock.now(), status);
    status.ledgers = fallback_->replicas.open_ledgers;
    status.fleet_size = fallback_->fleet.size();
  }
  return status;
}

std::shared_ptr<Store> StoreFactory::store_for_any_thread() {
  if (!redis_) return memory_;
  return std::make_shared<ThreadedStore>(
      [this](EventLoop& loop) { return stores_on({&loop}).front(); });
}

}  // namespace ratewell
