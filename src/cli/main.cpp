#include <algorithm>
#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/man_page.hpp"

namespace ratewell::cli {
namespace {

constexpr std::string_view overview_footer = R"(Examples:
  ratewell serve --rate 100/minute
  ratewell check --store redis://localhost --rate 5/minute key=alice
  ratewell validate rules.yaml
  ratewell replay --rules rules.yaml access.log

'ratewell COMMAND --help' has more. Exit status: 0 allowed or done, 1 denied, 2 error.)";

void declare(CLI::App& app, const Command& command, Flags& flags) {
  CLI::App* sub = app.add_subcommand(std::string(command.name), std::string(command.summary));
  sub->footer("Examples:\n" + command.examples);
  for (const FlagSpec& flag : command.flags) {
    const std::string name(flag.name);
    const auto keep = [&flags, name](const std::string& value) { flags.values[name] = value; };
    if (flag.value.empty()) {
      sub->add_flag_callback("--" + name, [keep] { keep(""); }, std::string(flag.help));
    } else {
      sub->add_option_function<std::string>("--" + name, keep, std::string(flag.help))
          ->type_name(std::string(flag.value))
          ->delimiter(flag.repeats ? ',' : '\0')
          ->multi_option_policy(flag.repeats ? CLI::MultiOptionPolicy::Join
                                             : CLI::MultiOptionPolicy::Throw);
    }
  }
  if (const FlagSpec& operands = command.operands; !operands.name.empty()) {
    sub->add_option(std::string(operands.name), flags.operands, std::string(operands.help))
        ->type_name(std::string(operands.value));
  }
}

/// The command line wins. Rules named there also hide the other way of giving them.
void fill_from_environment(const Command& command, Flags& flags) {
  std::vector<std::string_view> hidden;
  if (flags.has("rate")) hidden = {"rules"};
  if (flags.has("rules")) hidden = {"rate", "algorithm", "burst"};
  for (const FlagSpec& flag : command.flags) {
    if (!flag.from_environment || std::ranges::count(hidden, flag.name) > 0) continue;
    std::string variable = absl::AsciiStrToUpper(fmt::format("RATEWELL_{}", flag.name));
    std::ranges::replace(variable, '-', '_');
    if (const std::string value = environment_variable(variable); !value.empty()) {
      flags.values.try_emplace(std::string(flag.name), value);
    }
  }
}

/// Names only the first stray word: those after it may be a secret meant as its value.
[[noreturn]] void reject(std::string_view word, const std::vector<std::string>& known) {
  const std::vector<std::string_view> views(known.begin(), known.end());
  if (word.starts_with('-')) word = word.substr(0, word.find('='));
  throw ConfigError(fmt::format("unexpected {}; {}", quote(word), suggest(word, views)));
}

/// Returns how many words are left for the parser, which would mix the command with the operands.
int take_command(const std::vector<Command>& commands, std::span<char*> words, Flags& flags) {
  const bool has_one = words.size() > 1 && std::ranges::any_of(commands, [&](const Command& each) {
                         return each.takes_command && each.name == words[1];
                       });
  const auto dashes = has_one ? std::ranges::find(words, std::string_view("--")) : words.end();
  if (dashes != words.end()) flags.command.assign(dashes + 1, words.end());
  return static_cast<int>(dashes - words.begin());
}

Exit run(int argc, char** argv) {
  const std::vector<Command> commands{serve_command(),
                                      call_command(Operation::check),
                                      call_command(Operation::peek),
                                      call_command(Operation::charge),
                                      call_command(Operation::refund),
                                      call_command(Operation::reset),
                                      run_command(),
                                      override_command(OverrideAction::block),
                                      override_command(OverrideAction::exempt),
                                      override_command(OverrideAction::rate),
                                      overrides_command(),
                                      lift_command(),
                                      validate_command(),
                                      explain_command(),
                                      replay_command(),
                                      embed_command()};
  CLI::App app("Ratewell: exact rate limits, in memory or shared through Redis", "ratewell");
  app.set_version_flag("--version", "ratewell " RATEWELL_VERSION);
  const CLI::Option* wants_man_page = app.add_flag("--man")->description("Print the man page");
  app.require_subcommand(0, 1)->allow_extras();
  Flags flags;
  for (const Command& command : commands) declare(app, command, flags);
  app.footer(std::string(overview_footer));
  try {
    app.parse(take_command(commands, {argv, static_cast<std::size_t>(argc)}, flags), argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Exit::done;
  }
  if (*wants_man_page) {
    fmt::print("{}", man_page(commands));
    return Exit::done;
  }

  std::vector<std::string> known;
  const auto stray = app.remaining(true);
  for (const Command& command : commands) {
    known.emplace_back(command.name);
    if (!app.got_subcommand(known.back())) continue;
    known = {"--help"};
    for (const FlagSpec& flag : command.flags) known.push_back(fmt::format("--{}", flag.name));
    if (!stray.empty()) break;
    fill_from_environment(command, flags);
    return command.run(flags);
  }
  if (!stray.empty()) reject(stray.front(), known);
  fmt::print(stderr, "{}", app.help());
  return Exit::error;
}

}  // namespace
}  // namespace ratewell::cli

int main(int argc, char** argv) {
  using ratewell::cli::Exit;
  try {
    const Exit exit = ratewell::cli::run(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return static_cast<int>(exit);
    (void)std::fputs("ratewell: cannot write the output\n", stderr);
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "ratewell: %s\n", error.what());
  }
  return static_cast<int>(Exit::error);
}
