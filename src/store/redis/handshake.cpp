#include "store/redis/handshake.hpp"

#include <algorithm>
#include <array>
#include <string>

#include <fmt/format.h>

#include "base/text.hpp"
#include "store/redis/scripts.hpp"

namespace ratewell::redis {
namespace {

bool mentions(const Reply& reply, std::string_view words) {
  return reply.text.find(words) != std::string::npos;
}

/// Whether the server may get over this by itself.
bool is_passing(const Reply& error) {
  constexpr std::array<std::string_view, 10> codes{
      "LOADING", "BUSY",       "MASTERDOWN", "READONLY", "OOM",
      "MISCONF", "NOREPLICAS", "TRYAGAIN",   "MOVED",    "CLUSTERDOWN"};
  // Before Redis 7, an error inside a script comes as ERR, with the real code further on.
  return mentions(error, "max number of clients") ||
         std::ranges::any_of(codes, [&](std::string_view code) {
           return error.error_code() == code || mentions(error, fmt::format("-{} ", code));
         });
}

Fault login_fault(const Reply& error) {
  // Redis may repeat a command's arguments in an error, so none of this one is shown.
  if (is_passing(error)) return {"it takes no logins at the moment"};
  if (mentions(error, "without any password configured")) {
    return {"it needs no password; take ours out of the URL", true};
  }
  return {"it refused the user name or password", true};
}

}  // namespace

Fault fault_from(const Reply& error) {
  constexpr std::size_t longest_shown = 200;
  if (error.error_code() == "NOAUTH" || mentions(error, "unauthenticated")) {
    return {"it needs a password; write redis://:PASSWORD@host", true};
  }
  const std::size_t length = std::min(error.text.find(" script: "), longest_shown);
  return {"it said: " + printable(error.text.substr(0, length)), !is_passing(error)};
}

void shake_hands(Session& session, const Settings& settings,
                 const std::function<void(std::optional<Fault>)>& done) {
  const auto unless_error = [&](Fault (*explain)(const Reply&)) {
    return [done, explain](const Reply& reply) {
      if (reply.is_error()) done(explain(reply));
    };
  };
  const auto& [user, password] = settings.location.credentials;
  if (!user.empty()) {
    session.send(command({"AUTH", user, password}), unless_error(login_fault));
  } else if (!password.empty()) {
    session.send(command({"AUTH", password}), unless_error(login_fault));
  }
  if (const std::int64_t database = settings.location.database; database != 0) {
    session.send(command({"SELECT", std::to_string(database)}), unless_error(fault_from));
  }
  session.send(
      command({"EVAL", probe_script, "1", settings.prefix + "probe", settings.clock ? "" : "time"}),
      [done](const Reply& reply) {
        done(reply.is_error() ? std::optional(fault_from(reply)) : std::nullopt);
      });
}

}  // namespace ratewell::redis
