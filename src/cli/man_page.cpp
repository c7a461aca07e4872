#include "cli/man_page.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::cli {
namespace {

std::string roff(std::string_view text) {
  return "\\&" +
         absl::StrReplaceAll(for_abseil(text),
                             {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\n", "\n\\&"}});
}

std::string section_on(const Command& command) {
  std::string text = fmt::format(".SS ratewell {} [flags] {}\n{}.\n", command.name,
                                 command.operands.value, roff(command.summary));
  for (const FlagSpec& flag : command.flags) {
    text +=
        fmt::format(".TP\n\\fB\\-\\-{}\\fR {}\n{}\n", roff(flag.name), flag.value, roff(flag.help));
  }
  return text + fmt::format(".PP\nExamples:\n.EX\n{}\n.EE\n", roff(command.examples));
}

}  // namespace

std::string man_page(std::span<const Command> commands) {
  std::string text = R"(.TH RATEWELL 1
.nh
.ad l
.SH NAME
ratewell \- exact rate limits, in memory or shared through Redis
.SH SYNOPSIS
.B ratewell
.I COMMAND
[flags] [operands]
.SH COMMANDS
)";
  for (const Command& command : commands) text += section_on(command);
  return text + R"(.SH EXIT STATUS
0 for allowed or done, 1 for denied, 2 for an error.
.SH SEE ALSO
The manual, in share/doc/ratewell under the same prefix as the program.
)";
}

}  // namespace ratewell::cli
