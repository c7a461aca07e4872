#include "store/redis/bulletin.hpp"

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "store/redis/script/scripts.hpp"

namespace ratewell::redis {
namespace {

constexpr std::string_view bulletin_tag = "fleet";
constexpr std::array<std::string_view, 2> bulletin_keys{"fleet:history", "fleet:reports"};
constexpr std::size_t entries_in_a_read = 1000;

}  // namespace

void Bulletin::write(std::vector<std::string> entries, std::string report,
                     std::function<void(bool)> done) {
  entries.insert(entries.begin(), std::move(report));
  messenger_.run(
      bulletin_script, bulletin_tag, bulletin_keys, "write", entries,
      [done = std::move(done)](const Result<Reply>& reply) { done(static_cast<bool>(reply)); });
}

void Bulletin::read(std::function<void(const News*)> take) {
  const std::array arguments{std::to_string(read_up_to_), std::to_string(entries_in_a_read)};
  messenger_.run(
      bulletin_script, bulletin_tag, bulletin_keys, "read", arguments,
      [this, take = std::move(take)](const Result<Reply>& reply) {
        const auto time =
            reply && reply->items.size() == 3 ? reply->items[0].whole_number() : std::nullopt;
        if (!time) return take(nullptr);
        const std::int64_t redis_now = *time;
        const Instant now = messenger_.context().scheduler.now();
        std::int64_t stamp = read_up_to_;
        const auto items_in = [&](const Reply& members) {
          std::vector<Item> items;
          for (const Reply& member : members.items) {
            std::string_view text = member.text;
            stamp = parse_digits(take_until(text, " ")).value_or(stamp);
            items.push_back({now - Micros(std::max<std::int64_t>(redis_now - stamp, 0)), text});
          }
          return items;
        };
        News news{items_in(reply->items[1]), {}, reply->items[1].items.size() < entries_in_a_read};
        read_up_to_ = stamp;
        news.reports = items_in(reply->items[2]);
        take(&news);
        if (!news.is_all) read(take);
      });
}

}  // namespace ratewell::redis
