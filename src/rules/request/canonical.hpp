#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

// The one form that names, values and patterns are compared in.

namespace ratewell {

/// In lower case, if it is a valid attribute name.
Result<std::string> canonical_name(std::string_view name);
bool is_canonical_name(std::string_view name);
/// Makes a name of any text: in lower case, with '_' for what a name cannot hold.
std::string as_plain_name(std::string_view text);
/// Whether the text is one or more of [a-z0-9_.-].
bool is_plain_name(std::string_view name);
MaybeFailed check_limit_name(std::string_view name);

/// A request line may carry "http://host/path", which servers treat as "/path".
std::string_view without_origin(std::string_view target);

/// Without its query, decoded, in lower case, with single slashes and none trailing. Dot segments
/// are left for `resolve_dot_segments`, because routers disagree on them.
std::string canonical_path(std::string_view target);
/// A quick test that most targets pass: it is canonical as it stands, and has no other reading.
bool is_canonical_path(std::string_view target);
std::string resolve_dot_segments(std::string_view canonical);
/// The other paths that common routers may take the target for. Empty for nearly every target, and
/// otherwise led by the one with its dot segments left in.
std::vector<std::string> other_readings(std::string_view target);

std::string canonical_host(std::string_view host);
std::string canonical_method(std::string_view method);

/// Text in any script, in one line that cannot steer a terminal. What could is written as \xNN.
std::string readable(std::string_view text);

/// Trimmed, and in one letter case in every script. For `ignore_case`.
std::string fold_case(std::string_view text);

}  // namespace ratewell
