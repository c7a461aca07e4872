#include "replay/formats/wrappers.hpp"

#include <utility>

#include "base/text.hpp"
#include "replay/formats/known_formats.hpp"
#include "replay/formats/line_reader.hpp"

namespace ratewell::replay {
namespace {

constexpr std::size_t most_wrappers = 3;
constexpr std::size_t docker_part_size = std::size_t{16} * 1024;
constexpr std::string_view colour_start = "\x1b[";

/// Compose and Caddy colour what they take for a terminal. Servers escape a client's own colours.
std::string without_colours(std::string_view line) {
  std::string plain(take_until(line, colour_start));
  while (!line.empty()) {
    take_until(line, "m");
    plain += take_until(line, colour_start);
  }
  return plain;
}

}  // namespace

std::span<const Layer> Unwrapper::unwrap(std::string_view line) {
  if (line.find(colour_start) != std::string_view::npos) line = uncoloured_ = without_colours(line);
  layers_.assign(1, {line});
  while (layers_.size() <= most_wrappers) {
    auto inner = inner_of(layers_.back().line);
    if (!inner) break;
    if (inner->may_be_split && (inner->goes_on || !parts_.empty())) {
      if (parts_.size() <= longest_line) parts_ += inner->layer.line;
      if (inner->goes_on) return {};
      inner->layer.line = joined_ = std::exchange(parts_, {});
    }
    layers_.push_back({trim(inner->layer.line), inner->layer.wrapper});
  }
  return layers_;
}

std::optional<Unwrapper::Inner> Unwrapper::inner_of(std::string_view line) {
  // A runtime's own wrapper is always the outermost.
  const bool is_outermost = layers_.size() == 1;
  if (is_outermost && line.starts_with(R"({"log":)")) {
    docker_.read(line);
    const auto log = docker_.find("log");
    if (!log) return std::nullopt;
    return Inner{{*log, "Docker's json-file"},
                 true,
                 log->size() >= docker_part_size && !log->ends_with('\n')};
  }
  // Most lines are spared the search.
  if (line.starts_with('{') || looks_like_address(line.substr(0, line.find(' '))))
    return std::nullopt;
  for (const auto& [name, format] : wrapper_formats()) {
    if (format.read(line, fields_)) continue;
    const auto& flag = fields_[Role::partial_flag];
    return Inner{{fields_[Role::message].value_or(""), name}, is_outermost && flag, flag == "P"};
  }
  return std::nullopt;
}

}  // namespace ratewell::replay
