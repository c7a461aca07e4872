#include "replay/formats/line_format.hpp"

#include <algorithm>
#include <utility>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::replay {
namespace {

constexpr std::size_t absent = std::string_view::npos;
constexpr std::size_t most_variables = 200;

/// Takes the name in "$name" or "${name}" off the front, after its dollar sign.
std::string_view take_variable_name(std::string_view& text) {
  if (text.starts_with('{')) return take_until(text, "}").substr(1);
  const auto* end =
      std::ranges::find_if(text, [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
  const std::string_view name(text.begin(), end);
  text.remove_prefix(name.size());
  return name;
}

bool starts_with_slash(Role role) {
  return role == Role::target || role == Role::path || role == Role::decoded_path;
}

bool is_forwarded_for(const Variable& variable) {
  return variable.role == Role::header && variable.detail == "x-forwarded-for";
}

bool is_optional(Role role) {
  return role == Role::none || role == Role::header || role == Role::trailing_text ||
         role == Role::host || role == Role::server_name || role == Role::user;
}

std::size_t find_unescaped_quote(std::string_view text) {
  const auto is_escaped = [&](std::size_t at) {
    return at > 0 && (at - text.find_last_not_of('\\', at - 1)) % 2 == 0;
  };
  std::size_t at = text.find('"');
  while (at != absent && is_escaped(at)) at = text.find('"', at + 1);
  return at;
}

/// A list goes on after ", ", and nginx's upstreams also after " : ".
std::size_t find_after_list(std::string_view text, std::string_view until) {
  std::size_t at = text.find(until);
  while (at != absent && at > 0 && text[at] == ' ') {
    if (text.substr(at).starts_with(" : ") && !until.starts_with(" :")) {
      at = text.find(until, at + 3);
    } else if (text[at - 1] == ',') {
      at = text.find(until, at + 1);
    } else {
      break;
    }
  }
  return at;
}

}  // namespace

Result<LineFormat> LineFormat::parse(std::string_view description, Escapes escapes) {
  LineFormat format;
  format.escapes_ = escapes;
  while (!description.empty()) {
    const bool has_variable = description.find('$') != absent;
    (format.steps_.empty() ? format.start_ : format.steps_.back().until) +=
        take_until(description, "$");
    if (!has_variable) break;
    if (auto failure = format.add(variable_named(take_variable_name(description)))) return *failure;
  }
  const bool has_peer = format.has(Role::peer) || format.has(Role::peer_and_port);
  std::string_view before = format.start_;
  for (std::size_t index = 0; Step & step : format.steps_) {
    ++index;
    step.is_quoted = before.ends_with('"') && step.until.starts_with('"');
    before = step.until;
    if (!is_optional(step.variable.role) || (!has_peer && is_forwarded_for(step.variable)))
      format.needed_ = index;
    if (step.variable.role == Role::time_part) format.time_layout_ += step.variable.detail + " ";
  }
  return format;
}

MaybeFailed LineFormat::add(Variable variable) {
  if (variable.name.empty()) return bad_request("a '$' has no name after it");
  if (steps_.size() == most_variables)
    return bad_request(fmt::format("it has over {} fields", most_variables));
  if (!steps_.empty() && steps_.back().until.empty() && !starts_with_slash(variable.role)) {
    Variable& before = steps_.back().variable;
    if (before.role != variable.role ||
        (before.role != Role::none && before.role != Role::time_part)) {
      return bad_request(fmt::format("nothing shows where {} ends and {} starts",
                                     quote(before.name), quote(variable.name)));
    }
    before.fits = nullptr;
    before.least_width += variable.least_width;
    before.detail += variable.detail;
    return std::nullopt;
  }
  steps_.push_back({std::move(variable)});
  return std::nullopt;
}

std::optional<Mismatch> LineFormat::read(std::string_view line, Fields& fields) const {
  if (!line.starts_with(start_)) return Mismatch{nullptr, line};
  line.remove_prefix(start_.size());
  fields.clear();
  fields.escapes = escapes_;
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const auto& [variable, until, is_quoted] = steps_[index];
    const std::size_t width = width_of(index, line);
    const std::string_view value = line.substr(0, width);
    if (width == absent || (variable.fits != nullptr && !variable.fits(value))) {
      if (index < needed_) return Mismatch{&variable, line};
      break;
    }
    fields.add(variable.role, value, variable.detail);
    line.remove_prefix(width);
    // Only a field in quotes can end before anything but its `until`.
    if (is_quoted && !line.starts_with(until)) {
      if (index + 1 < needed_) return Mismatch{&variable, value};
      break;
    }
    line.remove_prefix(until.size());
  }
  return std::nullopt;
}

std::size_t LineFormat::width_of(std::size_t index, std::string_view rest) const {
  const auto& [variable, until, is_quoted] = steps_[index];
  const bool is_last = index + 1 == steps_.size();
  if (until.empty()) return is_last ? rest.size() : rest.find('/');
  if (is_quoted && escapes_ == Escapes::backslash) return find_unescaped_quote(rest);
  if (is_quoted) return rest.find(until);
  if (variable.is_list) return find_after_list(rest, until);
  if (variable.role == Role::request_line) return rest.find(until, rest.find(" HTTP/") + 1);
  // A user's name may have brackets in it.
  if (variable.role == Role::user && until == " [" && !is_last &&
      steps_[index + 1].until == "] \"") {
    return rest.rfind(until, rest.find("] \""));
  }
  if (variable.detail == "user-agent" && until == " " && escapes_ == Escapes::backslash)
    return width_of_agent(index, rest);
  return rest.find(until, variable.least_width);
}

/// With no quotes around it, it takes every space that the rest of the format has no place for.
std::size_t LineFormat::width_of_agent(std::size_t index, std::string_view rest) const {
  std::size_t width = rest.size();
  for (; index < steps_.size(); ++index) {
    for (auto spaces = std::ranges::count(steps_[index].until, ' '); spaces > 0; --spaces) {
      width = rest.substr(0, width).rfind(' ');
      if (width == absent) return absent;
    }
  }
  return width;
}

bool LineFormat::has(Role role) const {
  return std::ranges::any_of(steps_, [&](const Step& step) { return step.variable.role == role; });
}

bool LineFormat::has_forwarded_for() const {
  return std::ranges::any_of(steps_, is_forwarded_for, &Step::variable);
}

}  // namespace ratewell::replay
