#include "store/redis/script/keys.hpp"

#include <array>
#include <bit>
#include <utility>

#include <absl/strings/escaping.h>
#include <fmt/compile.h>
#include <fmt/format.h>

namespace ratewell::redis {

namespace {

void write_hash_tag(const Digest& subject, std::string& tag) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Digest)>>(subject);
  absl::WebSafeBase64Escape({bytes.data(), bytes.size()}, &tag);
}

}  // namespace

std::string hash_tag_of(const Digest& subject) {
  std::string tag;
  write_hash_tag(subject, tag);
  return tag;
}

std::string key_of(std::string_view prefix, const Charge& charge) {
  // In the order of `Alignment`. Short, because Redis holds a copy for every subject.
  constexpr std::array<std::string_view, 5> alignments{"", "@e", "@d", "@w", "@m"};

  const Quota& quota = charge.demand.quota;
  const auto millis =
      std::chrono::duration_cast<std::chrono::milliseconds>(quota.identifying_period()).count();
  const bool in_seconds = millis % 1000 == 0;
  return fmt::format(FMT_COMPILE("{}{}:{}:{}{}{}{}{}{}:{{{}}}"), prefix, format_version,
                     charge.limit, kind_of(quota.algorithm).letter,
                     in_seconds ? millis / 1000 : millis, in_seconds ? "s" : "ms",
                     alignments.at(static_cast<std::size_t>(quota.alignment)),
                     quota.zone == absl::UTCTimeZone() ? "" : ":" + quota.zone.name(),
                     charge.hold != nullptr ? fmt::format(":{:016x}", charge.hold->id) : "",
                     hash_tag_of(charge.subject));
}

std::string anchor_key_of(std::string_view prefix, const Digest& subject) {
  return fmt::format("{}{{{}}}", prefix, hash_tag_of(subject));
}

std::string_view KeyFormatter::key_of(const Charge& charge) {
  const Charge* last = std::exchange(last_, &charge);
  if (last == nullptr || last->limit != charge.limit || last->demand.quota != charge.demand.quota ||
      charge.hold != nullptr) {
    return key_ = redis::key_of(prefix_, charge);
  }
  write_hash_tag(charge.subject, hash_tag_);
  hash_tag_.copy(&key_[key_.size() - hash_tag_.size() - 1], hash_tag_.size());
  return key_;
}

}  // namespace ratewell::redis
