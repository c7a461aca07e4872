#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "limiter/store_factory.hpp"
#include "support/redis_server.hpp"

namespace ratewell::test {

using enum Operation;

/// 2027-01-01T00:00:00Z.
inline constexpr Time new_year{std::chrono::seconds(1'798'761'600)};

inline constexpr auto all_algorithms = [] {
  std::array<Algorithm, algorithm_kinds.size()> all{};
  std::ranges::transform(algorithm_kinds, all.begin(), &StateKind::algorithm);
  return all;
}();

enum class StoreKind : std::uint8_t { memory, redis };

/// The Redis that most tests share. Each starts by emptying it.
RedisServer& shared_redis();

/// Options for an empty store, patient enough for a busy test machine.
Options options_for(StoreKind kind, std::shared_ptr<Clock> clock = nullptr);

Quota quota(Algorithm algorithm, std::string_view rate, std::optional<Amount> burst = {});

struct Ask {
  Operation operation = Operation::check;
  std::vector<Charge> charges;
  std::vector<Receipt> receipts{};
};

/// A job that holds its own charges. It can be moved, but a copy would borrow them.
struct AskedJob : Job {
  explicit AskedJob(Ask asked) : held(std::move(asked.charges)) {
    operation = asked.operation;
    receipts = std::move(asked.receipts);
    for (const Charge& each : held) add(each);
  }
  AskedJob(AskedJob&&) = default;
  virtual ~AskedJob() = default;
  void finish() override {}

  std::vector<Charge> held;
};

/// An ask of one limit, named "main".
Ask ask(Operation operation, const Quota& quota, Amount cost = 1, std::uint32_t subject = 0);

struct Answer {
  bool accepted = false;
  std::vector<Reading> readings;
  MaybeFailed failure;

  bool operator==(const Answer&) const = default;
};

/// Undoes an accepted check or charge.
Ask undoing(Ask taken, const Answer& answer);

std::ostream& operator<<(std::ostream& out, const Ask& ask);
std::ostream& operator<<(std::ostream& out, const Answer& answer);

/// An empty store on a manual clock, with blocking calls.
class StoreUnderTest {
 public:
  explicit StoreUnderTest(StoreKind kind);
  explicit StoreUnderTest(const Options& options);
  ~StoreUnderTest() { loop_.stop(); }

  /// Submits them in one turn of the loop, so that Redis gets them as one batch.
  std::vector<Answer> run_together(const std::vector<Ask>& asks);
  Answer run(const Ask& one) { return run_together({one})[0]; }
  /// How many of `attempts` checks pass.
  int admit(int attempts, const Quota& quota);

  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>(new_year);

 private:
  StoreFactory stores_;
  EventLoop loop_;
  std::shared_ptr<Store> store_ = stores_.stores_on({&loop_}).front();
};

}  // namespace ratewell::test
