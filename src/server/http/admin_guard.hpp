#pragma once

#include <optional>
#include <string>

#include "server/http/message.hpp"

namespace ratewell::http {

/// Decides who may give capacity back.
class AdminGuard {
 public:
  /// With an empty token, only programs on this machine may, and only on a loopback listener.
  AdminGuard(std::string token, bool listens_on_loopback)
      : token_(std::move(token)), listens_on_loopback_(listens_on_loopback) {}

  /// Nothing if the request may go on.
  [[nodiscard]] std::optional<HttpResponse> refusal(const HttpRequest& request) const;

 private:
  std::string token_;
  bool listens_on_loopback_;
};

}  // namespace ratewell::http
