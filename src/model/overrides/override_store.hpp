#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "base/result.hpp"
#include "base/text.hpp"
#include "model/overrides/override_table.hpp"

namespace ratewell {

/// An override on its way to a store, which gives it its times.
struct NewOverride {
  OverrideRecord record;
  /// Nothing if it holds until it is lifted.
  std::optional<Micros> length{};
};

inline Failed too_many_overrides() {
  return bad_request(
      fmt::format("there may be {} overrides, and no more; lift some, or block addresses by range",
                  max_overrides));
}

inline Failed no_such_override(std::string_view id) {
  return {Cause::not_found, fmt::format("no override with the id {} is in force", quote(id))};
}

/// Changes the overrides for every process, and then in this one's table. Thread-safe. `done` is
/// called once, on any thread.
class OverrideStore {
 public:
  using Done = std::function<void(Result<std::vector<OverrideRecord>>)>;

  virtual ~OverrideStore() = default;

  /// False until a process that started in an outage has heard from Redis.
  [[nodiscard]] virtual bool has_loaded() const { return true; }

  /// All or none. Each replaces any with its id, but a block keeps the later end.
  virtual void put(std::vector<NewOverride> overrides, Done done) = 0;
  /// Gives the override that it has ended.
  virtual void lift(OverrideId id, Done done) = 0;
};

}  // namespace ratewell
