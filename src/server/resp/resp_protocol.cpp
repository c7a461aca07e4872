#include "server/resp/resp_protocol.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::resp {
namespace {

constexpr std::string_view okay = "+OK\r\n";
constexpr std::size_t max_transaction_bytes = std::size_t{256} * 1024;
// Clients choose their features by Redis's version.
constexpr std::string_view claimed_version = "7.0.0";

std::string bulk(std::string_view text) { return fmt::format("${}\r\n{}\r\n", text.size(), text); }

}  // namespace

void RespProtocol::on_input(std::string_view& input) {
  Words words;
  while (takes_input() && !input.empty()) {
    const std::string_view before = input;
    const auto is_whole = take_command(input, words);
    if (!is_whole) return end_with(error("ERR Protocol error: " + is_whole.failure().message));
    has_partial_command_ = !*is_whole;
    if (has_partial_command_) return;
    if (!words.empty()) take(words, before.substr(0, before.size() - input.size()));
  }
}

void RespProtocol::end_with(std::string_view last_reply) {
  drain();
  next_reply()(last_reply);
}

// Some clients wrap every pipeline in MULTI and EXEC unless told not to. The commands run in order,
// but other clients' may come between them.
void RespProtocol::take(const Words& words, std::string_view raw) {
  if (words[0] == "CL.THROTTLE" && !transaction_) return run("cl.throttle", words);
  const std::string name = lower_case(words[0]);
  if (name == "quit") return end_with(okay);
  if (name == "multi") {
    const bool is_nested = transaction_.has_value();
    if (!is_nested) transaction_ = Transaction();
    return next_reply()(is_nested ? error("ERR MULTI calls can not be nested") : okay);
  }
  if (name == "exec" || name == "discard") {
    auto ended = std::exchange(transaction_, std::nullopt);
    if (!ended) return next_reply()(error(fmt::format("ERR {} without MULTI", words[0])));
    return name == "exec" ? execute(std::move(*ended)) : next_reply()(okay);
  }
  if (!transaction_) return run(name, words);

  transaction_->is_too_large |= transaction_->queued.size() + raw.size() > max_transaction_bytes;
  if (!transaction_->is_too_large) transaction_->queued += raw;
  ++transaction_->count;
  next_reply()("+QUEUED\r\n");
}

void RespProtocol::execute(Transaction transaction) {
  if (transaction.is_too_large)
    return next_reply()(error("EXECABORT a transaction is at most 256 KiB; pipeline without one"));
  next_reply()(fmt::format("*{}\r\n", transaction.count));
  Words words;
  for (std::string_view rest = transaction.queued; *take_command(rest, words);) {
    run(lower_case(words[0]), words);
  }
}

void RespProtocol::run(std::string_view name, const Words& words) {
  const bool throttles = name == "cl.throttle";
  const bool deletes = name == "del" || name == "unlink";
  if ((deletes || (throttles && is_refund(words))) && access_ != AdminAccess::Verdict::granted) {
    return next_reply()(error(fmt::format("NOPERM {}", AdminAccess::explain(access_))));
  }
  if (throttles) return throttle(context_.worker, words, next_reply());
  if (deletes) return delete_keys(context_.worker, words, next_reply());
  next_reply()(answer_handshake(name, words));
}

/// The commands that clients send by themselves.
std::string RespProtocol::answer_handshake(std::string_view name, const Words& words) {
  if (name == "ping" && words.size() == 1) return "+PONG\r\n";
  if (name == "hello") return hello(words);
  if (name == "command") return "*0\r\n";
  if (name == "info") {
    return bulk(
        fmt::format("# "
                    "Server\r\nredis_version:{}\r\nredis_mode:standalone\r\nserver_name:"
                    "ratewell\r\nloading:0\r\nrole:master\r\n",
                    claimed_version));
  }
  if (name != "ping" && name != "echo" && name != "auth" && name != "select" && name != "client") {
    return error(
        fmt::format("ERR unknown command {}; this is Ratewell, which serves CL.THROTTLE and DEL",
                    quote(words[0])));
  }
  if (words.size() < 2) return wrong_arity(name);
  if (name == "auth") return log_in(words.back());
  if (name == "select")
    return words[1] == "0" ? std::string(okay) : error("ERR DB index is out of range");
  if (name != "client") return bulk(words[1]);
  const std::string what = lower_case(words[1]);
  if (what == "setname" || what == "setinfo") return std::string(okay);
  if (what == "getname") return speaks_resp3_ ? "_\r\n" : "$-1\r\n";
  return what == "id" ? ":1\r\n" : error(fmt::format("ERR unknown subcommand {}", quote(words[1])));
}

std::string RespProtocol::hello(const Words& words) {
  if (words.size() > 1 && words[1] != "2" && words[1] != "3")
    return error("NOPROTO unsupported protocol version");
  for (std::size_t i = 2; i < words.size(); i += 2) {
    if (lower_case(words[i]) != "auth") continue;
    if (++i + 1 >= words.size()) return wrong_arity("hello");
    if (std::string outcome = log_in(words[i + 1]); outcome != okay) return outcome;
  }
  if (words.size() > 1) speaks_resp3_ = words[1] == "3";
  return fmt::format("{}\r\n{}{}{}{}{}:{}\r\n{}:1\r\n{}{}{}{}{}*0\r\n",
                     speaks_resp3_ ? "%7" : "*14", bulk("server"), bulk("redis"), bulk("version"),
                     bulk(claimed_version), bulk("proto"), speaks_resp3_ ? 3 : 2, bulk("id"),
                     bulk("mode"), bulk("standalone"), bulk("role"), bulk("master"),
                     bulk("modules"));
}

// With no token set, any password will do: a client may still have its old Redis's.
std::string RespProtocol::log_in(std::string_view password) {
  const auto verdict = context_.access.for_token(password);
  if (verdict == AdminAccess::Verdict::wrong_token)
    return error("WRONGPASS the password is RATEWELL_ADMIN_TOKEN");
  access_ = verdict;
  return std::string(okay);
}

}  // namespace ratewell::resp
