#include "rules/request/canonical.hpp"

#include <utf8proc.h>

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <boost/nowide/utf/convert.hpp>
#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell {
namespace {

constexpr std::size_t longest_name = 128;

std::string_view raw_path(std::string_view target) {
  return without_origin(target.substr(0, target.find_first_of("?#")));
}

/// As servlet containers read a path: each segment ends at a semicolon.
std::string without_parameters(std::string_view path) {
  std::string plain;
  while (!path.empty()) {
    std::string_view segment = take_until(path, "/");
    plain.append("/").append(take_until(segment, ";"));
  }
  return plain;
}

}  // namespace

bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '.' || c == '-';
  });
}

MaybeFailed check_limit_name(std::string_view name) {
  constexpr std::size_t longest = 64;
  if (is_plain_name(name) && name.size() <= longest) return std::nullopt;
  return bad_request(
      fmt::format("name {} must be 1 to {} lower-case letters, digits, '_', '.' and '-'",
                  quote(name), longest));
}

std::string as_plain_name(std::string_view text) {
  std::string name = lower_case(text.substr(0, longest_name - 8));
  std::ranges::replace_if(name, [](char c) { return !is_plain_name({&c, 1}); }, '_');
  return name.empty() ? "_" : name;
}

bool is_canonical_name(std::string_view name) {
  return name.size() <= longest_name && is_plain_name(name);
}

Result<std::string> canonical_name(std::string_view name) {
  std::string lower = lower_case(name);
  if (is_canonical_name(lower)) return lower;
  return bad_request(
      fmt::format("{} is no attribute name: use up to {} letters, digits, '_', '.' and '-'",
                  quote(name), longest_name));
}

std::string_view without_origin(std::string_view target) {
  const std::size_t slash = target.find('/');
  if (slash == 0 || slash == std::string_view::npos ||
      !target.substr(slash - 1).starts_with("://")) {
    return target;
  }
  return target.substr(std::min(target.find('/', slash + 2), target.size()));
}

std::string canonical_path(std::string_view target) {
  std::string path = "/";
  for (const char c : percent_decode(raw_path(target))) {
    if (c != '/' || path.back() != '/') path += absl::ascii_tolower(c);
  }
  if (path.size() > 1 && path.back() == '/') path.pop_back();
  return path;
}

bool is_canonical_path(std::string_view target) {
  if (!target.starts_with('/')) return false;
  for (std::size_t i = 1; i < target.size(); ++i) {
    const char c = target[i];
    const bool is_separator = c == '/' || c == '.';
    if (is_separator ? target[i - 1] == '/' : !is_plain_name({&c, 1})) return false;
  }
  return target.size() == 1 || target.back() != '/';
}

std::string resolve_dot_segments(std::string_view canonical) {
  std::string path;
  while (!canonical.empty()) {
    const std::string_view segment = canonical.substr(0, canonical.find('/', 1));
    canonical.remove_prefix(segment.size());
    if (segment == "/..") {
      path.resize(std::min(path.rfind('/'), path.size()));
    } else if (segment != "/.") {
      path += segment;
    }
  }
  return path.empty() ? "/" : path;
}

std::vector<std::string> other_readings(std::string_view target) {
  const std::string_view raw = raw_path(target);
  if (raw.find_first_of("%;\\") == std::string_view::npos &&
      raw.find("/.") == std::string_view::npos && !raw.starts_with('.') && !raw.starts_with("//")) {
    return {};
  }
  // As the URL standard reads it: dot segments go before anything else is decoded or merged.
  const std::string plain = absl::StrReplaceAll(lower_case(raw), {{"\\", "/"}, {"%2e", "."}});
  const auto as_url = [](const std::string& path) {
    return canonical_path(resolve_dot_segments("/" + path));
  };
  std::vector readings{canonical_path(raw), as_url(plain),
                       resolve_dot_segments(canonical_path(without_parameters(raw)))};
  // Node's URL parsers take what follows two slashes for a host.
  const std::size_t host_end = plain.find('/', plain.find_first_not_of('/'));
  if (plain.starts_with("//") && host_end != std::string::npos) {
    readings.push_back(as_url(plain.substr(host_end)));
  }
  return readings;
}

std::string canonical_host(std::string_view host) {
  host = trim(host);
  const std::size_t colon = host.rfind(':');
  const bool has_port = colon != std::string_view::npos && colon > 0 &&
                        (host[colon - 1] == ']' || host.find(':') == colon);
  if (has_port) host = host.substr(0, colon);
  while (host.ends_with('.')) host.remove_suffix(1);
  return lower_case(host);
}

std::string readable(std::string_view text) {
  constexpr utf8proc_int32_t non_joiner = 0x200C;
  constexpr utf8proc_int32_t joiner = 0x200D;
  std::string shown;
  while (!text.empty()) {
    utf8proc_int32_t letter = -1;
    const auto size = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()),
                                       std::ssize(text), &letter);
    const utf8proc_category_t kind = size > 0 ? utf8proc_category(letter) : UTF8PROC_CATEGORY_CC;
    const bool steers = kind == UTF8PROC_CATEGORY_CC || kind == UTF8PROC_CATEGORY_ZL ||
                        kind == UTF8PROC_CATEGORY_ZP ||
                        (kind == UTF8PROC_CATEGORY_CF && letter != joiner && letter != non_joiner);
    const std::string_view bytes = text.substr(0, size > 0 ? size : 1);
    shown += steers ? printable(bytes) : bytes;
    text.remove_prefix(bytes.size());
  }
  return shown;
}

std::string fold_case(std::string_view text) {
  namespace utf = boost::nowide::utf;
  text = trim(text);
  if (std::ranges::all_of(text, absl::ascii_isascii)) return lower_case(text);
  std::wstring letters = utf::convert_string<wchar_t>(text.data(), text.data() + text.size());
  // Through upper case, because some letters have two lower-case forms.
  for (wchar_t& letter : letters) letter = utf8proc_tolower(utf8proc_toupper(letter));
  return utf::convert_string<char>(letters.data(), letters.data() + letters.size());
}

std::string canonical_method(std::string_view method) {
  return absl::AsciiStrToUpper(std::string(trim(method)));
}

}  // namespace ratewell
