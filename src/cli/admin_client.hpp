#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <boost/json.hpp>

#include "cli/command.hpp"
#include "ratewell/options.hpp"

namespace ratewell::cli {

/// The flags that `AdminClient` reads, after `own`.
std::vector<FlagSpec> admin_flags_after(std::vector<FlagSpec> own);

/// Calls the server at --url, with RATEWELL_ADMIN_TOKEN if that is set. Throws `ConfigError`.
class AdminClient {
 public:
  explicit AdminClient(const Flags& flags);

  /// Returns the body of a 200. Of several URLs, it asks the first that takes a connection.
  boost::json::object call(std::string_view method, std::string_view target,
                           const std::string& body = "");

 private:
  std::vector<std::string> urls_;
  std::string token_;
  TlsFiles tls_;
};

}  // namespace ratewell::cli
