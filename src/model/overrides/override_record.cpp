#include "model/overrides/override_record.hpp"

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "base/packing.hpp"
#include "base/text.hpp"

namespace ratewell {
namespace {

constexpr std::size_t id_digits = 16;

void pack_text(std::string& out, std::string_view text) {
  pack(out, static_cast<std::uint16_t>(text.size()));
  out += text;
}

bool unpack_text(std::string_view& bytes, std::string& text) {
  if (bytes.size() < sizeof(std::uint16_t)) return false;
  const std::size_t size = unpack<std::uint16_t>(bytes);
  if (bytes.size() < size) return false;
  text = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return true;
}

}  // namespace

std::string text_of(OverrideId id) { return fmt::format("{:0{}x}", id, id_digits); }

std::optional<OverrideId> parse_override_id(std::string_view text) {
  OverrideId id = 0;
  const auto read = std::from_chars(text.begin(), text.end(), id, 16);
  return text.size() == id_digits && read.ptr == text.end() ? std::optional(id) : std::nullopt;
}

Override OverrideRecord::summary() const {
  return {text_of(id), action,  whom.label,
          limit,       rate,    burst,
          note,        created, ends == never_ends ? std::nullopt : std::optional(ends)};
}

std::string pack_terms(const OverrideRecord& record) {
  const Selector& whom = record.whom;
  std::string bytes;
  pack(bytes, record.action, record.burst.value_or(0));
  pack_text(bytes, absl::StrJoin(whom.names, " "));
  pack_text(bytes, whom.range ? whom.range->text() : "");
  for (const std::string* text : {&whom.label, &record.limit, &record.rate, &record.note})
    pack_text(bytes, *text);
  if (!whom.names.empty()) pack(bytes, whom.values);
  return bytes;
}

bool unpack_terms(std::string_view bytes, OverrideRecord& record) {
  if (bytes.size() < sizeof(OverrideAction) + sizeof(Amount)) return false;
  record.action = unpack<OverrideAction>(bytes);
  if (const auto burst = unpack<Amount>(bytes); burst > 0) record.burst = burst;
  Selector& whom = record.whom;
  std::string names;
  std::string range;
  for (std::string* text :
       {&names, &range, &whom.label, &record.limit, &record.rate, &record.note}) {
    if (!unpack_text(bytes, *text)) return false;
  }
  for (std::string_view rest = names; !rest.empty();)
    whom.names.emplace_back(take_until(rest, " "));
  if (bytes.size() != (names.empty() ? 0 : sizeof(ValueDigests))) return false;
  if (!names.empty()) whom.values = unpack<ValueDigests>(bytes);
  if (!range.empty()) {
    const auto parsed = IpRange::parse(range);
    if (!parsed) return false;
    whom.range = *parsed;
  }
  return record.action <= OverrideAction::rate;
}

}  // namespace ratewell
