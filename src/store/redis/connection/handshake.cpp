#include "store/redis/connection/handshake.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "store/redis/script/batch.hpp"
#include "store/redis/script/scripts.hpp"

namespace ratewell::redis {
namespace {

constexpr std::size_t longest_password = std::size_t{64} * 1024;

/// What hosts and proxies say, with no code of its own, while they cannot take a client.
struct Refusal {
  std::string_view words;
  std::chrono::milliseconds longest_pause;
};

constexpr std::chrono::seconds pause_for_a_host(8);
constexpr std::array<Refusal, 5> refusals{{
    {"IAM Authentication service is not available", pause_for_a_host},
    {"ERR_IAM_EXHAUSTED", pause_for_a_host},
    {"max concurrent connections exceeded", pause_for_a_host},
    // Envoy's, for a Redis that is away, whose return must be noticed soon.
    {"upstream failure", std::chrono::seconds(1)},
    {"no upstream host", std::chrono::seconds(1)},
}};

std::chrono::milliseconds longest_pause_after(const Reply& error) {
  const auto* found = std::ranges::find_if(
      refusals, [&](const Refusal& each) { return error.mentions(each.words); });
  return found != refusals.end() ? found->longest_pause : std::chrono::milliseconds::zero();
}

Fault login_fault(const Reply& error) {
  // Redis may repeat a command's arguments in an error, so none of this one is shown.
  if (is_passing(error))
    return {.message = "it takes no logins at the moment",
            .longest_pause = longest_pause_after(error)};
  if (error.mentions("without any password configured")) {
    return {"it needs no password, and was given one", true};
  }
  return {"it refused the user name or password", true};
}

Fault probe_fault(const Reply& error) {
  if (!error.mentions("(for TIME)")) return fault_from(error);
  return {"it refuses TIME in scripts; allow that, or use --clock local", true};
}

bool has_code(const Reply& error, std::string_view code) {
  // Before Redis 7, an error inside a script comes as ERR, with the real code further on.
  return error.error_code() == code || error.mentions(fmt::format("-{} ", code)) ||
         error.text.starts_with(fmt::format("ERR {} ", code));
}

std::string probe_key(const Settings& settings, std::string_view hash_tag) {
  return fmt::format("{}probe:{{{}}}", settings.prefix, hash_tag);
}

std::string_view info_field(std::string_view info, std::string_view name) {
  const std::size_t at = info.find(fmt::format("\n{}:", name));
  if (at == std::string_view::npos) return {};
  info.remove_prefix(at + name.size() + 2);
  return info.substr(0, info.find('\r'));
}

}  // namespace

Result<Credentials> current_credentials(const Settings& settings) {
  if (settings.password_file.empty()) return settings.location.credentials;
  const auto content = read_file(settings.password_file, longest_password + 1);
  if (!content) return content.failure();
  std::string_view password = *content;
  if (password.starts_with(byte_order_mark)) password.remove_prefix(byte_order_mark.size());
  password = password.substr(0, password.find_first_of("\r\n"));
  if (content->size() > longest_password) return bad_request("the password file is above 64 KiB");
  if (password.empty()) return bad_request("the password file's first line is empty");
  return Credentials{settings.location.credentials.user, std::string(password)};
}

void log_in(Session& session, const Credentials& credentials, const FaultHandler& on_fault) {
  const auto& [user, password] = credentials;
  if (user.empty() && password.empty()) return;
  session.send(user.empty() ? command({"AUTH", password}) : command({"AUTH", user, password}),
               [on_fault](const Reply& reply) {
                 if (reply.is_error()) on_fault(login_fault(reply));
               });
}

void select_database(Session& session, const Settings& settings, const FaultHandler& on_fault) {
  if (const std::int64_t database = settings.location.database; database != 0) {
    session.send(command({"SELECT", std::to_string(database)}), [on_fault](const Reply& reply) {
      if (reply.is_error()) on_fault(fault_from(reply));
    });
  }
}

void prove_usable(Session& session, const Settings& settings, std::string_view hash_tag,
                  const FaultHandler& on_fault, std::function<void()> on_usable) {
  select_database(session, settings, on_fault);
  if (settings.location.uses_sentinel()) {
    // Where an ACL forbids ROLE, the probe's write stands in for it.
    session.send(command({"ROLE"}), [on_fault](const Reply& reply) {
      if (!reply.items.empty() && reply.items[0].text != "master") on_fault({"it is a replica"});
    });
  }
  // Lone requests never load this script, and a burst is the worst time for one more round trip.
  session.send(Batch::command_that_only_loads(probe_key(settings, hash_tag)), [](const Reply&) {});
  probe(session, settings, hash_tag, on_fault, std::move(on_usable));
}

void probe(Session& session, const Settings& settings, std::string_view hash_tag,
           const FaultHandler& on_fault, std::function<void()> on_usable) {
  const std::string key = probe_key(settings, hash_tag);
  session.send(command({"EVAL", probe_script, "1", key, settings.clock ? "" : "time"}),
               [on_fault, on_usable = std::move(on_usable)](const Reply& reply) {
                 if (reply.is_error() && !reply.is_about_slots()) {
                   return on_fault(probe_fault(reply));
                 }
                 on_usable();
               });
}

bool is_passing(const Reply& error) {
  constexpr std::array<std::string_view, 8> codes{
      "LOADING", "BUSY", "MASTERDOWN", "READONLY", "OOM", "MISCONF", "NOREPLICAS", "CLUSTERDOWN"};
  return longest_pause_after(error).count() > 0 || error.mentions("max number of clients") ||
         error.mentions("cluster is down") ||
         std::ranges::any_of(codes, [&](std::string_view code) { return has_code(error, code); });
}

bool wants_login(const Reply& error) {
  return error.error_code() == "NOAUTH" || error.mentions("unauthenticated");
}

Fault fault_from(const Reply& error) {
  constexpr std::size_t longest_shown = 240;
  if (wants_login(error)) return {"it needs a password, and was given none", true};
  // An error that a script raised ends in the script's digest and line, which help no operator.
  const std::size_t end =
      error.mentions("on @user_script") ? error.text.rfind(" script: ") : error.text.size();
  const std::size_t length = std::min(end, longest_shown);
  return {.message = "it said: " + printable(error.text.substr(0, length)),
          .is_misconfiguration = !is_passing(error),
          .is_full = has_code(error, "OOM"),
          .longest_pause = longest_pause_after(error)};
}

std::optional<std::string> evicting_policy(const Reply& info) {
  const std::string_view policy = info_field(info.text, "maxmemory_policy");
  if (policy.empty() || policy == "noeviction" || info_field(info.text, "maxmemory") == "0") {
    return std::nullopt;
  }
  return printable(policy);
}

}  // namespace ratewell::redis
