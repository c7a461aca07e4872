#include "cli/override_import.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/json.hpp>
#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "wire/json_fields.hpp"

namespace ratewell::cli {
namespace {

// The server's limits on one call.
constexpr std::size_t most_in_a_call = 1000;
constexpr std::size_t most_bytes_in_a_call = 60'000;
constexpr std::size_t most_imported_bytes = std::size_t{512} << 20U;

constexpr std::string_view import_form =
    R"(each override is a JSON object, as in {"action": "block", "attributes": {"ip": "203.0.113.7"}, "for": "1d"})";

struct Imported {
  boost::json::value json;
  /// Such as "line 3".
  std::string place;
};

std::vector<Imported> entries_of(const boost::json::value& whole) {
  const boost::json::value& list =
      field_in(whole, "overrides").is_array() ? whole.at("overrides") : whole;
  if (!list.is_array()) return {{list, "entry 1"}};
  std::vector<Imported> items;
  for (const boost::json::value& item : list.get_array())
    items.push_back({item, fmt::format("entry {}", items.size() + 1)});
  return items;
}

std::vector<Imported> lines_of(std::string_view content) {
  std::vector<Imported> items;
  for (std::size_t number = 1; !content.empty(); ++number) {
    const std::string_view line = trim(take_until(content, "\n"));
    if (line.empty()) continue;
    auto item = parse_json(line);
    if (!item)
      throw ConfigError(
          fmt::format("line {} is {}; {}", number, item.failure().message, import_form));
    items.push_back({std::move(*item), fmt::format("line {}", number)});
  }
  return items;
}

/// An array, a page of the HTTP list, or an object on each line.
std::vector<Imported> read_import(const std::string& file) {
  const std::string content =
      read_file(file == "-" ? "/dev/stdin" : file, most_imported_bytes + 1).or_throw();
  if (content.size() > most_imported_bytes) throw ConfigError("the file to import is over 512 MiB");
  if (trim(content).empty()) throw ConfigError("the file to import is empty");
  if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF"))
    throw ConfigError("the file to import is UTF-16; save it as UTF-8");
  const auto whole = parse_json(content);
  if (!whole && content.find('[') < content.find('{'))
    throw ConfigError("the file to import is " + whole.failure().message);
  std::vector<Imported> items = whole ? entries_of(*whole) : lines_of(content);
  for (const auto& [json, place] : items) {
    if (!json.is_object())
      throw ConfigError(fmt::format("{} is no override; {}", place, import_form));
  }
  return items;
}

/// The server counts within one call, and people within their file.
std::string with_place(std::string_view refusal, std::span<const Imported> sent) {
  std::string_view rest = refusal;
  const bool names_one = take_until(rest, " ") == "override";
  const auto number = parse_digits(take_until(rest, ": ")).value_or(0);
  if (!names_one || number < 1 || number > std::ssize(sent)) return std::string(refusal);
  return fmt::format("{}: {}", sent[number - 1].place, rest);
}

}  // namespace

void import_overrides(AdminClient client, const std::string& file) {
  std::vector<Imported> items = read_import(file);
  // A list is newest first, and among equals the newest must still win.
  if (!items.empty() &&
      text_in(items.front().json, "created") > text_in(items.back().json, "created"))
    std::ranges::reverse(items);

  std::int64_t stored = 0;
  for (std::size_t first = 0, end = 0; first < items.size(); first = end) {
    std::string body = "[" + boost::json::serialize(items[end++].json);
    for (; end < items.size() && end - first < most_in_a_call; ++end) {
      const std::string next = boost::json::serialize(items[end].json);
      if (body.size() + next.size() > most_bytes_in_a_call) break;
      body += "," + next;
    }
    try {
      stored += number_in(client.call("POST", "/v1/overrides", body + "]"), "set");
    } catch (const ConfigError& error) {
      throw ConfigError(fmt::format("{} ({} were imported; it is safe to import them again)",
                                    with_place(error.what(), std::span(items).subspan(first)),
                                    stored));
    }
  }
  const std::int64_t ended = std::ssize(items) - stored;
  fmt::print("Imported {}{}.\n", stored,
             ended > 0 ? fmt::format(", and left out {} that had ended", ended) : "");
}

}  // namespace ratewell::cli
