#include "store/redis/connection/overdue_calls.hpp"

#include <algorithm>
#include <utility>

#include "store/redis/script/batch.hpp"

namespace ratewell::redis {

void OverdueCalls::watch(std::unique_ptr<Session> session, Calls calls) {
  std::erase_if(calls, [](const auto& call) {
    return std::ranges::all_of(call.second, &outage::Doubts::empty);
  });
  if (calls.empty()) return;
  give_up();
  session_ = std::move(session);
  calls_ = std::move(calls);
  const bool is_open =
      session_ && session_->await_late_replies(
                      [this](std::uint64_t tag, const Reply& reply) { on_reply(tag, reply); },
                      [this](const Fault& /*fault*/) { give_up(); });
  if (!is_open) return give_up();
  timer_->set(std::chrono::minutes(1), [this] { give_up(); });
}

void OverdueCalls::give_up_soon() {
  if (session_) timer_->set(std::chrono::milliseconds(250), [this] { give_up(); });
}

void OverdueCalls::give_up() {
  session_.reset();
  for (const auto& [tag, jobs] : std::exchange(calls_, {})) {
    for (const outage::Doubts& doubts : jobs) settle(doubts, /*has_run=*/false);
  }
}

void OverdueCalls::on_reply(std::uint64_t tag, const Reply& reply) {
  const auto call = calls_.extract(tag);
  if (!call) return;
  const std::vector<bool> accepted = Batch::accepted_jobs(reply, call.mapped().size());
  for (std::size_t i = 0; i < accepted.size(); ++i) settle(call.mapped()[i], accepted[i]);
  if (calls_.empty()) session_.reset();
}

void OverdueCalls::settle(const outage::Doubts& doubts, bool has_run) const {
  using Outcome = outage::Replicas::Outcome;
  for (const outage::LedgerRef& use : doubts) {
    context_.fallback->replicas.settle(use, outage::Ledger::Fate::doubtful,
                                       has_run ? Outcome::has_run : Outcome::not_run);
  }
}

}  // namespace ratewell::redis
