#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ratewell {

enum class Algorithm : std::uint8_t {
  sliding_log,
  sliding_window,
  fixed_window,
  token_bucket,  ///< Also known as GCRA.
  leaky_bucket,
};

struct Attribute {
  std::string name;
  std::string value;
};

/// What a limiter is asked about. Name the fields that you need:
///
///     {.attributes = {{"user", "alice"}, {"path", "/search"}}, .cost = 2}
///     {.key = "alice", .rate = "5/minute"}
struct Request {
  std::vector<Attribute> attributes{};
  /// Short for the attribute `key`.
  std::string key{};
  /// 1 unless it is given. For a settlement it is the real cost, and has no default.
  std::optional<std::int64_t> cost{};
  /// Keeps to the limit with this name.
  std::string limit{};

  /// The caller's own limit for `key`, such as "5/minute". It applies in place of the rules.
  std::string rate{};
  std::optional<std::int64_t> burst{};
  std::optional<Algorithm> algorithm{};
  /// Gives that limit state of its own, and is what the decision calls it.
  std::string name{};

  /// A leaky bucket denies the request, uncharged, if it would delay it for longer.
  std::optional<std::chrono::milliseconds> max_delay{};

  /// The id of a reservation: 1 to 128 ASCII characters. It must never come from a visitor.
  std::string reservation{};
  /// How long that stays open unless it is renewed: a minute by default, and a day at most.
  std::optional<std::chrono::milliseconds> ttl{};
};

}  // namespace ratewell
