#include "server/resp/commands.hpp"

#include <array>
#include <memory>
#include <utility>

#include <fmt/compile.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "rules/request/attributes.hpp"
#include "rules/syntax/quota_spec.hpp"
#include "server/worker.hpp"

namespace ratewell::resp {
namespace {

using std::chrono::seconds;

MaybeFailed plan_for(const Worker& worker, std::string_view key, Quota quota, Amount cost,
                     Plan& plan) {
  if (key.size() > max_value_bytes) return bad_request("a key is at most 8 KiB");
  quota.is_rate_free = true;
  PlannedCharge& planned =
      plan.charges.emplace_back(Charge{"@cell", {}, {quota, cost}}, throttle_limit);
  planned.subject.add("key", key);
  planned.compute_digest(worker.digester());
  return std::nullopt;
}

MaybeFailed plan_throttle(const Worker& worker, const Words& words, Plan& plan) {
  const auto max_burst = parse_whole("max_burst", words[2], 0, max_amount - 1);
  const auto count = parse_whole("the count", words[3], 1, max_amount);
  const auto period = parse_whole("the period in seconds", words[4], 1, max_period / seconds(1));
  const auto quantity = parse_whole(
      "the quantity", words.size() > 5 ? words[5].substr(is_refund(words) ? 1 : 0) : "1", 0,
      max_amount);
  for (const auto* argument : {&max_burst, &count, &period, &quantity}) {
    if (!*argument) return argument->failure();
  }
  const auto quota = make_quota({.rate = {*count, seconds(*period)}, .burst = *max_burst + 1});
  if (!quota) return quota.failure();
  return plan_for(worker, words[1], *quota, *quantity, plan);
}

void reply_to_throttle(const Reply& reply, const Decision& decision) {
  if (const Failed* failure = decision.failure()) return reply(error("ERR " + failure->message));
  const LimitDecision& limit = decision.limits.front();
  const auto* later = std::get_if<Later>(&decision.verdict);
  // Room for five numbers of any size.
  std::array<char, 128> text;
  const char* end =
      fmt::format_to(text.data(), FMT_COMPILE("*5\r\n:{}\r\n:{}\r\n:{}\r\n:{}\r\n:{}\r\n"),
                     decision.allowed() ? 0 : 1, limit.limit, limit.remaining,
                     later != nullptr ? std::chrono::ceil<seconds>(later->retry_after).count() : -1,
                     std::chrono::ceil<seconds>(limit.reset_after).count());
  reply({text.data(), end});
}

/// Gathers a look and a reset for each key, and replies after the last.
struct Deletion {
  Reply reply;
  std::size_t unfinished;
  std::size_t existed = 0;
  MaybeFailed failure{};

  void count(const Decision& decision, bool was_look) {
    if (const Failed* why = decision.failure()) failure = *why;
    if (decision.degraded)
      failure = {Cause::store_unavailable, "Redis is failing, and keeps the key"};
    if (was_look && !failure && decision.limits.front().reset_after > Millis::zero()) ++existed;
    if (--unfinished == 0)
      reply(failure ? error("ERR " + failure->message) : fmt::format(":{}\r\n", existed));
  }
};

}  // namespace

std::string error(std::string_view text) { return fmt::format("-{}\r\n", printable(text)); }

std::string wrong_arity(std::string_view command) {
  return error(fmt::format("ERR wrong number of arguments for {} command", quote(command)));
}

bool is_refund(const Words& throttle_words) {
  return throttle_words.size() == 6 && throttle_words[5].starts_with('-');
}

void throttle(Worker& worker, const Words& words, Reply reply) {
  if (words.size() != 5 && words.size() != 6) {
    return reply(error("ERR write CL.THROTTLE key max_burst count period_seconds [quantity]"));
  }
  worker.decide_plan(
      is_refund(words) ? Operation::refund : Operation::check,
      [&](Plan& plan) { return plan_throttle(worker, words, plan); },
      [reply = std::move(reply)](const Decision& decision, const Plan& /*plan*/) {
        reply_to_throttle(reply, decision);
      });
}

void delete_keys(Worker& worker, const Words& words, Reply reply) {
  if (words.size() < 2) return reply(wrong_arity(words[0]));
  // The state is the same under any rate.
  const Quota any_rate{
      .algorithm = Algorithm::token_bucket, .count = 1, .period = seconds(1), .capacity = 1};
  const auto deletion = std::make_shared<Deletion>(std::move(reply), 2 * (words.size() - 1));
  for (std::size_t i = 1; i < words.size(); ++i) {
    for (const Operation operation : {Operation::peek, Operation::reset}) {
      worker.decide_plan(
          operation, [&](Plan& plan) { return plan_for(worker, words[i], any_rate, 0, plan); },
          [deletion, operation](const Decision& decision, const Plan& /*plan*/) {
            deletion->count(decision, operation == Operation::peek);
          });
    }
  }
}

}  // namespace ratewell::resp
