#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/admin_client.hpp"
#include "cli/command.hpp"
#include "cli/one_shot.hpp"
#include "cli/override_import.hpp"
#include "model/overrides/override_record.hpp"
#include "rules/overrides/new_overrides.hpp"
#include "rules/request/canonical.hpp"
#include "rules/syntax/rate.hpp"
#include "wire/json_fields.hpp"

namespace ratewell::cli {
namespace {

namespace json = boost::json;

constexpr std::string_view overrides_path = "/v1/overrides";
constexpr std::size_t page_size = 1000;

std::string field_of(const json::value& item, std::string_view name) {
  return readable(text_in(item, name));
}

std::string line_for(const json::value& item) {
  const auto action =
      parse_choice("the action", field_of(item, "action"), {"block", "exempt", "rate"})
          .or_throw("the server's answer is no override: ");
  return fmt::format("{}  {}", field_of(item, "id"),
                     describe(Override{.id = "",
                                       .action = static_cast<OverrideAction>(action),
                                       .subject = field_of(item, "subject"),
                                       .limit = field_of(item, "limit"),
                                       .rate = field_of(item, "rate"),
                                       .burst = parse_digits(field_of(item, "burst"))}));
}

void print_override(const json::value& item) {
  const auto left = parse_digits(field_of(item, "ends_in_ms"));
  const std::string note = field_of(item, "note");
  fmt::print("{}, {}{}\n", line_for(item),
             left ? describe_duration(Millis(*left)) + " left" : "until it is lifted",
             note.empty() ? "" : "  # " + note);
  if (const std::string why = field_of(item, "no_effect"); !why.empty())
    fmt::print("  has no effect: {}\n", why);
}

Exit set_override(OverrideAction action, const Flags& flags) {
  json::object attributes;
  for (const std::string_view pair : flags.operands) {
    const auto [name, value] = split_attribute(pair);
    if (!attributes.emplace(name, value).second)
      throw ConfigError(fmt::format(
          "attribute {} is given twice; each value takes a command of its own", quote(name)));
  }
  json::object body{{"action", name_of(action)}, {"attributes", attributes}};
  for (const std::string_view name : {"limit", "rate", "burst", "for", "note"}) {
    const auto value = flags.text(name);
    // As from an unset variable in a script. Ignoring it would widen the override.
    if (value && value->empty() && name != "note")
      throw ConfigError(fmt::format("--{} has no value", name));
    if (value) body[name] = *value;
  }
  const std::string text = json::serialize(body);
  if (!parse_json(text)) throw ConfigError("a value or the note is not UTF-8");
  const json::value made = AdminClient(flags).call("POST", overrides_path, text);
  for (const json::value& warning : array_in(made, "warnings"))
    fmt::print(stderr, "ratewell: warning: {}\n",
               readable(scalar_text(warning, "warning").or_throw()));
  flags.has("json") ? fmt::print("{}\n", json::serialize(made)) : print_override(made);
  return Exit::done;
}

Exit list_overrides(const Flags& flags) {
  AdminClient client(flags);
  const bool as_json = flags.has("json");
  std::size_t count = 0;
  for (std::string after;;) {
    json::object page =
        client.call("GET", fmt::format("{}?count={}{}", overrides_path, page_size, after));
    if (!page["overrides"].is_array())
      throw ConfigError("the server's answer is no list of overrides");
    for (const json::value& item : page["overrides"].get_array()) {
      as_json ? fmt::print("{}\n{}", count == 0 ? "[" : ",", json::serialize(item))
              : print_override(item);
      ++count;
    }
    const auto next = parse_digits(field_of(page, "next"));
    if (!next) break;
    after = fmt::format("&after={}", *next);
  }
  if (count == 0) fmt::print("{}\n", as_json ? "[]" : "No overrides.");
  if (count > 0 && as_json) fmt::print("\n]\n");
  return Exit::done;
}

Exit lift(const Flags& flags) {
  if (flags.operands.empty())
    throw ConfigError("give the override's id, which 'ratewell overrides' lists");
  for (const std::string& id : flags.operands) {
    if (!parse_override_id(id))
      throw ConfigError(
          fmt::format("{} is no override's id; 'ratewell overrides' lists them", quote(id)));
  }
  AdminClient client(flags);
  for (const std::string& id : flags.operands)
    fmt::print("Lifted {}\n",
               line_for(client.call("DELETE", fmt::format("{}/{}", overrides_path, id))));
  return Exit::done;
}

}  // namespace

Command override_command(OverrideAction action) {
  Command command{.name = name_of(action),
                  .summary = "Deny requests now, on every server",
                  .flags = {{"limit", "NAME", "Keep to this one limit", false},
                            {"for", "TIME",
                             "How long it holds, such as 1h (default: until it is lifted)", false},
                            {"note", "TEXT", "Why, for whoever lists it", false},
                            {"json", "", "Print the override as JSON", false}},
                  .operands = {"attributes", "NAME=VALUE", "Whom it is for; ip may be a range"},
                  .examples =
                      "  ratewell block ip=203.0.113.0/24 --for 1h --note scraping\n  ratewell "
                      "block --limit vendor --for 3s",
                  .run = [action](const Flags& flags) { return set_override(action, flags); }};
  if (action == OverrideAction::exempt) {
    command.summary = "Let requests pass uncharged, on every server";
    command.examples = "  ratewell exempt customer=acme --for 1h";
  } else if (action == OverrideAction::rate) {
    command.name = "override";
    command.summary = "Give a limit another rate, on every server";
    command.flags.push_back(
        {"rate", "RATE", "In the limit's own period, or the count alone", false});
    command.flags.push_back({"burst", "N", "A bucket's capacity", false});
    command.examples = "  ratewell override --limit monthly customer=acme --rate 5000/month";
  }
  command.flags = admin_flags_after(std::move(command.flags));
  return command;
}

Command overrides_command() {
  return {.name = "overrides",
          .summary = "List the blocks, exemptions and rates in force",
          .flags = admin_flags_after(
              {{"json", "", "Print them as JSON", false},
               {"import", "FILE",
                "Set those that --json printed, or JSON Lines of new ones; - is standard input",
                false}}),
          .examples =
              "  ratewell overrides --json > saved.json\n  ratewell overrides --import saved.json",
          .run = [](const Flags& flags) {
            const auto file = flags.text("import");
            if (!file) return list_overrides(flags);
            import_overrides(AdminClient(flags), *file);
            return Exit::done;
          }};
}

Command lift_command() {
  return {.name = "lift",
          .summary = "End an override",
          .flags = admin_flags_after({}),
          .operands = {"ids", "ID", "As 'ratewell overrides' lists them"},
          .examples = "  ratewell lift 3f9a1c0b7d2e4a68",
          .run = lift};
}

}  // namespace ratewell::cli
