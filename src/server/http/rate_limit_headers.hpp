#pragma once

#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "ratewell/decision.hpp"
#include "server/server_options.hpp"

namespace ratewell::http {

/// Starts a header field, and returns the text to which its value is then appended.
using StartField = absl::FunctionRef<std::string&(std::string_view name)>;

/// The fields that tell a client where it stands. None if no enforced limit applied.
void add_rate_limit_fields(const Decision& decision, HeaderStyle style, StartField start);
/// Only if the request can pass later.
void add_retry_after_field(const Decision& decision, StartField start);

/// Replaces `lines` with the same as HTTP/1.1 lines.
void write_rate_limit_headers(std::string& lines, const Decision& decision, HeaderStyle style,
                              bool with_retry_after);

}  // namespace ratewell::http
