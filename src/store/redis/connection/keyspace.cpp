#include "store/redis/connection/keyspace.hpp"

#include <memory>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace ratewell::redis {
namespace {

// A shard with a tenth of the keys is missed once in 25,000 tries.
constexpr int looks = 96;

}  // namespace

void find_grouping(Session& session, std::string_view prefix, std::minstd_rand& random,
                   const FaultHandler& on_fault, std::function<void(Grouping)> done) {
  const auto grouping = std::make_shared<Grouping>(Grouping::any);
  const auto note = [grouping, on_fault](const Reply& reply) {
    if (reply.is_about_slots()) {
      *grouping = Grouping::by_slot;
    } else if (reply.is_error() && is_passing(reply)) {
      on_fault(fault_from(reply));
    } else if (reply.whole_number() != 1 && *grouping == Grouping::any) {
      *grouping = Grouping::by_tag;
    }
  };
  // Long and random, since a weak hash such as twemproxy's FNV puts similar tags on one shard.
  const auto any_key = [&] {
    return fmt::format("{}probe:{{{:016x}}}", prefix,
                       std::uniform_int_distribution<std::uint64_t>()(random));
  };
  const std::string marker = any_key();
  session.send(
      command({"EVAL", "redis.call('SET', KEYS[1], '', 'EX', '10') return 1", "1", marker}), note);
  for (int i = 0; i < looks; ++i) {
    session.send(command({"EVAL", "return redis.call('EXISTS', KEYS[2])", "2", any_key(), marker}),
                 note);
  }
  session.send(command({"EVAL", "return redis.call('DEL', KEYS[1])", "1", marker}),
               [grouping, done = std::move(done)](const Reply& /*reply*/) { done(*grouping); });
}

}  // namespace ratewell::redis
