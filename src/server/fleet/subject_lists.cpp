#include "server/fleet/subject_lists.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <boost/json.hpp>

#include "server/dashboard/subject_handle.hpp"
#include "wire/json_fields.hpp"

namespace ratewell {
namespace {

constexpr std::size_t rows_in_a_list = 10;
constexpr std::size_t most_rows_shared = 600;

/// One subject's rows from several minutes, loops and processes.
struct Tally {
  std::uint64_t count = 0;
  /// Set for a standing, of which the latest counts.
  std::optional<Millis> age;
  const TopSubjects::Row* own = nullptr;
  const boost::json::object* shared = nullptr;

  void add(std::uint64_t more, std::optional<Millis> its_age) {
    if (!its_age) {
      count += more;
    } else if (!age || *its_age < *age) {
      count = more;
      age = its_age;
    }
  }
};

/// By the rows' ids.
using Tallies = std::map<std::string, Tally>;
using TalliesByLimit = std::map<std::string, std::array<Tallies, TopSubjects::list_names.size()>>;

TalliesByLimit tally_own(const TopSubjects::Rows& own, Instant now) {
  TalliesByLimit tallies;
  for (const auto& [limit, lists] : own) {
    for (std::size_t list = 0; list < lists.size(); ++list) {
      for (const TopSubjects::Row& row : lists.at(list)) {
        Tally& tally = tallies[limit].at(list)[hex_of(row.key)];
        tally.add(row.count, row.seen_at
                                 ? std::optional(std::chrono::floor<Millis>(now - *row.seen_at))
                                 : std::nullopt);
        if (tally.own == nullptr) tally.own = &row;
      }
    }
  }
  return tallies;
}

void tally_shared(Tallies& tallies, const boost::json::array& rows) {
  for (const boost::json::value& row : rows) {
    if (!row.is_object()) continue;
    Tally& tally = tallies[text_in(row, "id")];
    tally.add(number_in(row, "count"), field_in(row, "age_ms").is_null()
                                           ? std::nullopt
                                           : std::optional(Millis(number_in(row, "age_ms"))));
    tally.shared = &row.get_object();
  }
}

/// A subject that this process has in one list is no stranger in another.
void recognize(std::span<Tallies> lists) {
  for (const Tallies& from : lists) {
    for (const auto& [id, known] : from) {
      for (Tallies& to : lists) {
        if (const auto same = to.find(id); same != to.end() && same->second.own == nullptr)
          same->second.own = known.own;
      }
    }
  }
}

struct ListWriter {
  Addresses addresses;
  std::size_t length;
  const RuleSet& rules;
  const OverrideTable& overrides;

  [[nodiscard]] boost::json::array write(const std::string& limit, const Tallies& tallies) const {
    std::vector<const Tally*> ranked;
    for (const auto& [id, tally] : tallies) ranked.push_back(&tally);
    std::ranges::stable_sort(
        ranked, {}, [](const Tally* tally) { return std::pair(~tally->count, tally->age); });
    ranked.resize(std::min(ranked.size(), length));
    boost::json::array rows;
    for (const Tally* tally : ranked) {
      boost::json::object row = tally->own != nullptr
                                    ? row_json(limit, *tally->own, addresses, rules, overrides)
                                    : *tally->shared;
      row["count"] = tally->count;
      if (const std::optional<Millis> age = tally->age) row["age_ms"] = age->count();
      rows.push_back(std::move(row));
    }
    return rows;
  }

  void write_all(boost::json::object& limits, const TalliesByLimit& tallies) const {
    for (const auto& [limit, lists] : tallies) {
      boost::json::object& entry =
          limits.emplace(limit, boost::json::object()).first->value().as_object();
      for (std::size_t list = 0; list < lists.size(); ++list)
        entry[TopSubjects::list_names.at(list)] = write(limit, lists.at(list));
    }
  }
};

}  // namespace

boost::json::object lists_to_share(const TopSubjects::Rows& own, const RuleSet& rules,
                                   const OverrideTable& overrides, Instant now) {
  const TalliesByLimit tallies = tally_own(own, now);
  const std::size_t lists =
      std::max<std::size_t>(tallies.size(), 1) * TopSubjects::list_names.size();
  boost::json::object limits;
  // More than is shown, since one that leads the fleet need not lead each process.
  ListWriter{Addresses::digested,
             std::clamp<std::size_t>(most_rows_shared / lists, 1, 2 * rows_in_a_list), rules,
             overrides}
      .write_all(limits, tallies);
  return limits;
}

void write_lists(boost::json::object& limits, const TopSubjects::Rows& own,
                 std::span<const boost::json::object* const> shared, const RuleSet& rules,
                 const OverrideTable& overrides, Instant now) {
  TalliesByLimit tallies = tally_own(own, now);
  for (const boost::json::object* other : shared) {
    for (const auto& [limit, lists] : *other) {
      for (std::size_t list = 0; list < TopSubjects::list_names.size(); ++list)
        tally_shared(tallies[limit].at(list), array_in(lists, TopSubjects::list_names.at(list)));
    }
  }
  for (auto& [limit, lists] : tallies) recognize(lists);
  for (const auto& entry : limits) tallies.try_emplace(entry.key());
  ListWriter{Addresses::plain, rows_in_a_list, rules, overrides}.write_all(limits, tallies);
  for (auto& entry : limits) entry.value().as_object().emplace("history", boost::json::object());
}

}  // namespace ratewell
