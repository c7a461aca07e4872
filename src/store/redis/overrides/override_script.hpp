#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/overrides/override_store.hpp"
#include "store/redis/messenger.hpp"

namespace ratewell::redis {

/// The calls of overrides.lua, and what they return.
class OverrideScript {
 public:
  static constexpr std::size_t page_size = 1000;

  /// What Redis says of all its changes. Each is named by its time.
  struct Head {
    /// Differs once Redis has lost everything.
    Time first{};
    Time last{};
    /// The latest that it no longer has.
    Time dropped{};

    bool operator==(const Head&) const = default;
  };

  struct Answer {
    Time now;
    Head head;
    /// The last change among the records.
    Time up_to;
    std::vector<OverrideRecord> records{};
    /// A full page may have more after it.
    bool is_full = false;
  };
  using Handler = std::function<void(Result<Answer>)>;

  explicit OverrideScript(Messenger& messenger) : messenger_(messenger) {}

  /// One plain command, which every ACL allows.
  void read_head(std::function<void(Result<Head>)> done);
  void read(Time after, Handler done);
  /// Returns no records if there is no room for them.
  void put(std::span<const NewOverride> overrides, Handler done);
  /// Unless it was set after `set_by`. Returns the override, if Redis had it.
  void lift(OverrideId id, Time set_by, Handler done);

 private:
  void call(std::string_view verb, const std::vector<std::string>& arguments, Handler done);

  Messenger& messenger_;
};

}  // namespace ratewell::redis
