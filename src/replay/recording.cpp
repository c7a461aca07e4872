#include "replay/recording.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::replay {
namespace {

constexpr std::chrono::minutes sorting_window(10);
constexpr std::size_t most_examples = 5;

bool has_expectation(std::string_view unreadable, const Failed& why) {
  return (trim(unreadable).starts_with('{') &&
          unreadable.find(R"("expect")") != std::string_view::npos) ||
         why.message.find("did you mean 'expect'") != std::string::npos;
}

}  // namespace

Recording::Recording(const std::vector<std::string>& files, const RuleSet& rules,
                     LogOptions options, OnMiss on_miss)
    : options_(std::move(options)), on_miss_(std::move(on_miss)) {
  for (const std::string& file : files) {
    open_.emplace(Time(), sources_.size());
    sources_.push_back({LineReader(file), RecordParser(rules, options_)});
  }
}

const Record* Recording::next() {
  read_ahead();
  if (held_.empty()) {
    std::ranges::for_each(sources_, expect_usable);
    if (counts_.read == 0) throw ConfigError("there are no lines to replay");
    return nullptr;
  }
  const Time now = current_.time;
  current_ = first_held().place;
  first_held().record.unpack_to(current_record_);
  held_.begin()->second.pop();
  if (held_.begin()->second.empty()) held_.erase(held_.begin());
  if (current_.is_straggler || current_.time < now) ++counts_.stragglers;
  current_.time = current_record_.time = std::max(current_.time, now);
  return &current_record_;
}

void Recording::reject(const Failed& why) {
  Source& source = sources_[current_.source];
  --source.usable;
  note_unreadable(source, current_.line, why);
  if (current_record_.must_be_allowed) note_miss(source, current_.line, why.message);
}

void Recording::compare(const Decision& decision) {
  const std::optional<bool>& must_be_allowed = current_record_.must_be_allowed;
  if (!must_be_allowed) return;
  if (*must_be_allowed == decision.allowed()) {
    ++counts_.expectations_met;
    return;
  }
  std::string names;
  for (const LimitDecision& limit : decision.limits) {
    if (!limit.shadow && limit.allowed() == decision.allowed())
      names += fmt::format("{}'{}'", names.empty() ? "" : ", ", limit.name);
  }
  note_miss(sources_[current_.source], current_.line,
            decision.allowed()
                ? "expected deny, but " +
                      (names.empty() ? "no enforced limit applies" : names + " allowed it")
                : fmt::format("expected allow, but {} denied it", names));
}

void Recording::note_miss(const Source& source, std::size_t line, std::string_view cause) {
  ++counts_.expectations_missed;
  on_miss_(fmt::format("{}:{}: {}", printable(source.lines.file()), line, cause));
}

/// Until no file can bring anything earlier than the first record held, short of a straggler.
void Recording::read_ahead() {
  while (!open_.empty() &&
         (held_.empty() || first_held().place.time + sorting_window >= open_.top().first)) {
    const std::size_t index = open_.top().second;
    open_.pop();
    if (read_one(index)) {
      open_.emplace(sources_[index].reached, index);
    } else {
      note_end(sources_[index]);
    }
  }
}

bool Recording::read_one(std::size_t index) {
  Source& source = sources_[index];
  while (auto line = source.lines.next()) {
    if (line->starts_with(byte_order_mark)) line->remove_prefix(byte_order_mark.size());
    if (line->size() <= longest_line && trim(*line).empty()) continue;
    const auto parsed = source.parser.parse(*line, parsed_);
    if (!parsed) {
      ++counts_.read;
      note_unreadable(source, source.lines.number(), parsed.failure());
      // A test with a slip in it must not pass.
      if (has_expectation(*line, parsed.failure()))
        note_miss(source, source.lines.number(), parsed.failure().message);
      continue;
    }
    const std::optional<LineNotes>& notes = *parsed;
    if (!notes) continue;
    count(*notes);
    ++source.usable;
    const Time time = parsed_.time;
    held_[std::chrono::floor<std::chrono::seconds>(time)].push(
        {{time, source.lines.number(), static_cast<std::uint32_t>(index),
          time + sorting_window < source.last_time},
         PackedRecord(parsed_, packing_buffer_)});
    source.reached = std::min(std::exchange(source.last_time, time), time);
    return true;
  }
  return false;
}

void Recording::count(const LineNotes& notes) {
  ++counts_.read;
  auto format = counts_.formats.find(notes.format);
  if (format == counts_.formats.end()) format = counts_.formats.emplace(notes.format, 0).first;
  ++format->second;
  if (notes.lacks_forwarded_for) ++counts_.without_forwarded_for;
  if (notes.ignores_forwarded_for) ++counts_.unused_forwarded_for;
}

void Recording::note_end(Source& source) {
  if (source.lines.is_cut_short()) {
    counts_.cut_short.push_back(printable(source.lines.file()));
    if (source.first_problem.empty())
      source.first_problem = counts_.cut_short.back() + ": the gzip data is cut short";
  }
  expect_usable(source);
}

void Recording::note_unreadable(Source& source, std::size_t line, const Failed& why) {
  const bool is_shown = ++counts_.unreadable <= most_examples;
  if (!is_shown && !source.first_problem.empty()) return;
  const std::string problem =
      fmt::format("{}:{}: {}", printable(source.lines.file()), line, why.message);
  if (is_shown) counts_.examples.push_back(problem);
  if (source.first_problem.empty()) source.first_problem = problem;
}

// A log that was rotated before any request came is empty, and that is no fault.
void Recording::expect_usable(const Source& source) {
  if (source.usable > 0 || source.first_problem.empty()) return;
  throw ConfigError("no line of a file can be read; " + source.first_problem);
}

}  // namespace ratewell::replay
