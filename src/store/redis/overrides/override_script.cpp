#include "store/redis/overrides/override_script.hpp"

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "store/redis/script/scripts.hpp"

namespace ratewell::redis {
namespace {

constexpr std::string_view overrides_tag = "overrides";
/// The head is first in every call, since some proxies route by the first key.
constexpr std::array<std::string_view, 4> override_keys{"overrides:head", "overrides:records",
                                                        "overrides:changes", "overrides:ends"};

Time take_time(std::string_view& text) {
  return Time(Micros(parse_digits(take_until(text, " ")).value_or(0)));
}

OverrideScript::Head head_from(std::string_view text) {
  return {take_time(text), take_time(text), take_time(text)};
}

/// Nothing for what a later release has written, or for a record that Redis has evicted.
std::optional<OverrideRecord> record_from(std::string_view text) {
  const auto id = parse_override_id(take_until(text, " "));
  if (!id) return std::nullopt;
  OverrideRecord record{.id = *id, .created = take_time(text), .ends = take_time(text)};
  // A lift, which has ended whatever this process's clock says.
  if (text.empty()) return OverrideRecord{.id = *id, .created = record.created};
  return unpack_terms(text, record) ? std::optional(std::move(record)) : std::nullopt;
}

Result<OverrideScript::Answer> answer_from(const Reply& reply) {
  const bool has_four = reply.items.size() == 4;
  const auto now = has_four ? reply.items[0].whole_number() : std::nullopt;
  const auto up_to = has_four ? reply.items[2].whole_number() : std::nullopt;
  if (!now || !up_to)
    return Failed{Cause::foreign_state, "Redis gave an answer about overrides that makes no sense"};
  OverrideScript::Answer answer{
      .now = Time(Micros(*now)),
      .head = head_from(reply.items[1].text),
      .up_to = Time(Micros(*up_to)),
      .is_full = reply.items[3].items.size() == OverrideScript::page_size};
  for (const Reply& item : reply.items[3].items) {
    if (auto record = record_from(item.text)) answer.records.push_back(std::move(*record));
  }
  return answer;
}

}  // namespace

void OverrideScript::read_head(std::function<void(Result<Head>)> done) {
  messenger_.send(overrides_tag, command({"MGET", messenger_.key(override_keys[0], overrides_tag)}),
                  [done = std::move(done)](const Result<Reply>& reply) {
                    reply ? done(head_from(reply->items.empty() ? "" : reply->items[0].text))
                          : done(reply.failure());
                  });
}

void OverrideScript::read(Time after, Handler done) {
  call("read", {std::to_string(after.time_since_epoch().count()), std::to_string(page_size)},
       std::move(done));
}

void OverrideScript::put(std::span<const NewOverride> overrides, Handler done) {
  std::vector arguments{std::to_string(max_overrides)};
  for (const auto& [record, length] : overrides) {
    arguments.insert(
        arguments.end(),
        {text_of(record.id), length ? std::to_string(length->count()) : "", pack_terms(record)});
  }
  call("put", arguments, std::move(done));
}

void OverrideScript::lift(OverrideId id, Time set_by, Handler done) {
  call("lift", {text_of(id), std::to_string(set_by.time_since_epoch().count())}, std::move(done));
}

void OverrideScript::call(std::string_view verb, const std::vector<std::string>& arguments,
                          Handler done) {
  messenger_.run(overrides_script, overrides_tag, override_keys, verb, arguments,
                 [done = std::move(done)](const Result<Reply>& reply) {
                   done(reply ? answer_from(*reply) : reply.failure());
                 });
}

}  // namespace ratewell::redis
