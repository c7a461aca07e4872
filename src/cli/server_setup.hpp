#pragma once

#include <csignal>
#include <filesystem>

#include "cli/flags.hpp"
#include "server/server.hpp"

// What the commands that run a server share. Each may throw `ConfigError`.

namespace ratewell::cli {

ServerOptions server_options_from(const Flags& flags);
RuleSources rule_sources_from(const Flags& flags);
/// Empty for none.
std::filesystem::path state_dir_from(const Flags& flags, const Log& log);

/// Returns those to wait for. Call it before any thread starts, so that they all leave them alone.
sigset_t block_signals();

}  // namespace ratewell::cli
