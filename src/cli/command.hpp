#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "algorithms/state.hpp"
#include "cli/flags.hpp"
#include "ratewell/override.hpp"

namespace ratewell::cli {

/// `run` ends with its command's status, which may be any other.
enum class Exit : std::uint8_t { done = 0, denied = 1, error = 2 };

struct FlagSpec {
  std::string_view name;
  /// What the help shows for its value. Empty for a switch.
  std::string_view value;
  std::string_view help;
  /// Whether RATEWELL_<NAME> stands in for it.
  bool from_environment = true;
  /// Whether it may be given again, which adds to a list with commas.
  bool repeats = false;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::vector<FlagSpec> flags{};
  /// Unnamed if the command takes none.
  FlagSpec operands{};
  /// Whether the words after `--` are a command to run.
  bool takes_command = false;
  std::string examples{};
  /// May throw `ConfigError`.
  std::function<Exit(const Flags&)> run{};
};

Command serve_command();
Command embed_command();
Command call_command(Operation operation);
Command run_command();
Command override_command(OverrideAction action);
Command overrides_command();
Command lift_command();
Command validate_command();
Command explain_command();
Command replay_command();

}  // namespace ratewell::cli
