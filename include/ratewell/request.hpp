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
  std::int64_t cost = 1;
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
};

}  // namespace ratewell
