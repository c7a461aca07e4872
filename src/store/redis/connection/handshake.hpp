#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "store/redis/connection/session.hpp"
#include "store/redis/settings.hpp"

// The first commands on a connection. Where more commands follow, a fault handler must destroy the
// session.

namespace ratewell::redis {

using FaultHandler = std::function<void(const Fault&)>;

/// Redis's credentials as they are now: a password file may have changed.
Result<Credentials> current_credentials(const Settings& settings);

void log_in(Session& session, const Credentials& credentials, const FaultHandler& on_fault);

void select_database(Session& session, const Settings& settings, const FaultHandler& on_fault);

/// Proves that a batch would run, on a key with `hash_tag`, and changes nothing.
void probe(Session& session, const Settings& settings, std::string_view hash_tag,
           const FaultHandler& on_fault, std::function<void()> on_usable);
/// Selects the database and checks the role, and then probes.
void prove_usable(Session& session, const Settings& settings, std::string_view hash_tag,
                  const FaultHandler& on_fault, std::function<void()> on_usable);

/// What an error reply says about the server.
Fault fault_from(const Reply& error);
/// Whether the server may get over this error by itself.
bool is_passing(const Reply& error);
bool wants_login(const Reply& error);

/// The eviction policy in a reply to INFO MEMORY, if it lets Redis drop our keys.
std::optional<std::string> evicting_policy(const Reply& info);

}  // namespace ratewell::redis
