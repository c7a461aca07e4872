#pragma once

#include <functional>
#include <optional>

#include "store/redis/session.hpp"
#include "store/redis/settings.hpp"

namespace ratewell::redis {

/// Logs in, selects the database and proves that a batch would run. `done` gets the first fault,
/// after which it must destroy the session, or nothing once all is well.
void shake_hands(Session& session, const Settings& settings,
                 const std::function<void(std::optional<Fault>)>& done);

/// What an error reply to a script call says about the server.
Fault fault_from(const Reply& error);

}  // namespace ratewell::redis
