#include "wire/override_json.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/strings/str_join.h>
#include <absl/time/time.h>
#include <boost/json.hpp>

#include "base/text.hpp"
#include "ratewell/decision.hpp"
#include "rules/overrides/new_overrides.hpp"
#include "rules/request/canonical.hpp"
#include "rules/syntax/rate.hpp"
#include "wire/json_fields.hpp"

namespace ratewell {
namespace {

namespace json = boost::json;

constexpr std::size_t most_label_bytes = 8192;

std::string rfc_3339(Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::FromChrono(time), absl::UTCTimeZone());
}

/// Digests that were made under another secret would match nobody, with no sign of it.
std::string fingerprint_of_secret(const OverrideTable& table) {
  return hex_of(table.digest(Subject())).substr(0, 4);
}

std::vector<Attribute> read_attributes(JsonFields& fields) {
  std::vector<Attribute> attributes;
  const json::value* given = fields.find("attributes");
  if (given != nullptr && !given->is_object()) fields.refuse("'attributes' must be a JSON object");
  if (given == nullptr || !given->is_object()) return attributes;
  for (const auto& [name, value] : given->get_object())
    attributes.push_back({name, fields.take(scalar_text(value, name))});
  return attributes;
}

std::optional<Millis> read_duration(JsonFields& fields, Time now) {
  if (fields.find("for") != nullptr) {
    if (fields.find("ends") != nullptr) fields.refuse("give 'for' or 'ends', not both");
    return std::chrono::ceil<Millis>(fields.take(parse_duration("'for'", fields.text("for"))));
  }
  if (fields.find("ends") == nullptr) return std::nullopt;
  absl::Time ends;
  if (!absl::ParseTime(absl::RFC3339_full, fields.text("ends"), &ends, nullptr))
    fields.refuse("'ends' must be a time such as 2027-01-31T09:30:00Z");
  return absl::ToChronoMilliseconds(ends - absl::FromChrono(now));
}

}  // namespace

json::object to_json(const Selector& whom, const OverrideTable& table) {
  json::object object{{"label", whom.label}};
  if (whom.range) object["ip"] = whom.range->text();
  if (whom.names.empty()) return object;
  object["names"] = absl::StrJoin(whom.names, " ");
  object["digests"] = hex_of(whom.values);
  object["secret"] = fingerprint_of_secret(table);
  return object;
}

Result<Selector> selector_from_json(const json::value& json, const OverrideTable& table) {
  JsonFields fields(json, "'match'", {"label", "ip", "names", "digests", "secret"});
  Selector whom{.label = readable(fields.text("label"))};
  if (whom.label.size() > most_label_bytes) fields.refuse("'label' is too long");
  if (fields.find("ip") != nullptr) {
    const auto range = IpRange::parse(fields.text("ip"));
    if (!range) return range.failure();
    whom.range = *range;
  }
  const std::string names = fields.text("names");
  for (std::string_view rest = names; !rest.empty();)
    whom.names.push_back(fields.take(canonical_name(take_until(rest, " "))));
  if (whom.names.size() > max_attributes) return too_many_attributes();
  std::ranges::sort(whom.names);
  if (!names.empty() || fields.find("digests") != nullptr) {
    if (names.empty()) fields.refuse("'digests' needs its 'names'");
    whom.values = fields.take(parse_hex<ValueDigests>("'digests'", fields.text("digests")));
    if (fields.text("secret") != fingerprint_of_secret(table))
      fields.refuse(
          "it was made under another RATEWELL_KEY_SECRET, so it would match nobody here; set it "
          "again by its values");
  }
  if (const MaybeFailed& failure = fields.failure()) return *failure;
  return whom;
}

json::object to_json(const OverrideRecord& record, const OverrideTable& table) {
  json::object object{{"id", text_of(record.id)},
                      {"action", name_of(record.action)},
                      {"subject", record.whom.label}};
  if (!record.limit.empty()) object["limit"] = record.limit;
  if (!record.rate.empty()) object["rate"] = record.rate;
  if (record.burst) object["burst"] = *record.burst;
  if (!record.note.empty()) object["note"] = record.note;
  object["created"] = rfc_3339(record.created);
  object["ends"] = nullptr;
  object["ends_in_ms"] = nullptr;
  if (record.ends != never_ends) {
    object["ends"] = rfc_3339(record.ends);
    object["ends_in_ms"] =
        std::chrono::ceil<Millis>(std::max(record.ends - table.now(), Micros::zero())).count();
  }
  object["match"] = to_json(record.whom, table);
  return object;
}

Result<std::optional<NewOverride>> override_from_json(const json::value& json, const RuleSet& rules,
                                                      const OverrideTable& table) {
  JsonFields fields(json, "an override",
                    {"action", "attributes", "limit", "rate", "burst", "for", "note", "match",
                     "ends", "ends_in_ms", "id", "subject", "created", "no_effect", "warnings"});
  const OverrideRequest request{
      .action = static_cast<OverrideAction>(fields.take(
          parse_choice("'action'", fields.text("action"), {"block", "exempt", "rate"}))),
      .attributes = read_attributes(fields),
      .limit = fields.text("limit"),
      .rate = fields.text("rate"),
      .burst = fields.number("burst", 1, max_amount),
      .duration = read_duration(fields, table.now()),
      .note = fields.text("note")};

  std::optional<Selector> whom;
  if (const json::value* match = fields.find("match")) {
    if (fields.find("attributes") != nullptr)
      fields.refuse("give 'attributes' or 'match', not both");
    whom = fields.take(selector_from_json(*match, table));
  } else if (fields.find("subject") != nullptr) {
    // Ignoring it would make this an override for everyone.
    fields.refuse("'subject' is only a label; say whom it is for in 'attributes'");
  }
  if (fields.find("ends_in_ms") != nullptr && !request.duration)
    fields.refuse("'ends_in_ms' is only reported; give 'for', such as 1h");
  if (const MaybeFailed& failure = fields.failure()) return *failure;

  if (request.duration && *request.duration <= Millis::zero()) return std::optional<NewOverride>();
  auto made = make_override(request, rules, table, std::move(whom),
                            fields.find("created") != nullptr ? Origin::listed : Origin::typed);
  if (!made) return made.failure();
  return std::optional(std::move(*made));
}

}  // namespace ratewell
