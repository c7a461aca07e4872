#include "support/store_under_test.hpp"

#include <algorithm>
#include <cstring>
#include <future>

#include "rules/syntax/quota_spec.hpp"

namespace ratewell::test {
namespace {

struct PromisedJob final : AskedJob {
  using AskedJob::AskedJob;
  std::promise<Answer> answer;

  void finish() override {
    std::promise(std::move(answer))
        .set_value({accepted, {readings.begin(), readings.end()}, failure});
  }
};

}  // namespace

RedisServer& shared_redis() {
  static RedisServer server;
  return server;
}

Options options_for(StoreKind kind, std::shared_ptr<Clock> clock) {
  if (kind == StoreKind::redis) shared_redis().call({"FLUSHALL"});
  return {.store = kind == StoreKind::redis ? shared_redis().url() : "memory",
          .store_timeout = std::chrono::seconds(30),
          .degrade = false,
          .max_memory = std::size_t{16} << 20U,
          .clock = std::move(clock)};
}

Quota quota(Algorithm algorithm, std::string_view rate, std::optional<Amount> burst) {
  return make_quota(rate, algorithm, burst).or_throw();
}

Ask ask(Operation operation, const Quota& quota, Amount cost, std::uint32_t subject) {
  Charge charge{.limit = "main", .demand = {quota, cost}};
  for (std::size_t at = 0; at < charge.subject.size(); at += sizeof(subject)) {
    std::memcpy(&charge.subject[at], &subject, sizeof(subject));
  }
  return {operation, {charge}};
}

Ask undoing(Ask taken, const Answer& answer) {
  taken.operation = Operation::undo;
  for (const Reading& reading : answer.readings) taken.receipts.push_back(reading.receipt);
  return taken;
}

std::ostream& operator<<(std::ostream& out, const Ask& ask) {
  out << "operation " << static_cast<int>(ask.operation);
  for (const Charge& charge : ask.charges) {
    out << " [" << charge.limit << ", " << describe(charge.demand.quota) << ", cost "
        << charge.demand.cost << "]";
  }
  return out;
}

std::ostream& operator<<(std::ostream& out, const Answer& answer) {
  if (answer.failure) return out << answer.failure->message;
  out << (answer.accepted ? "accepted" : "refused");
  for (const Reading& reading : answer.readings) {
    out << " [wait " << reading.wait.value_or(Micros(-1)).count() << ", remaining "
        << reading.remaining << ", reset " << reading.reset_after.count() << ", delay "
        << reading.delay.count() << "]";
  }
  return out;
}

// A manual clock says nothing of real time, so no key may expire during a test.
StoreUnderTest::StoreUnderTest(StoreKind kind)
    : stores_(options_for(kind, clock), std::chrono::hours(1)) {}

StoreUnderTest::StoreUnderTest(const Options& options) : stores_(options) {}

std::vector<Answer> StoreUnderTest::run_together(const std::vector<Ask>& asks) {
  std::vector<PromisedJob> jobs(asks.begin(), asks.end());
  std::vector<std::future<Answer>> futures(jobs.size());
  std::ranges::transform(jobs, futures.begin(),
                         [](PromisedJob& job) { return job.answer.get_future(); });
  loop_.post([all = std::span(jobs), store = store_] {
    for (PromisedJob& job : all) store->submit(job);
  });
  std::vector<Answer> answers(asks.size());
  std::ranges::transform(futures, answers.begin(), &std::future<Answer>::get);
  return answers;
}

int StoreUnderTest::admit(int attempts, const Quota& quota) {
  const auto answers = run_together(std::vector(attempts, ask(Operation::check, quota)));
  return static_cast<int>(std::ranges::count_if(answers, &Answer::accepted));
}

}  // namespace ratewell::test
