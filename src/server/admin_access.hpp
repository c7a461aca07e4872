#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ratewell {

/// Decides who on one listener may give capacity back, or see subjects.
class AdminAccess {
 public:
  enum class Verdict : std::uint8_t { granted, wrong_token, not_loopback };

  /// With an empty token anyone may, but only on a loopback listener.
  AdminAccess(std::string token, bool listens_on_loopback)
      : token_(std::move(token)), listens_on_loopback_(listens_on_loopback) {}

  [[nodiscard]] bool has_token() const { return !token_.empty(); }
  [[nodiscard]] Verdict for_token(std::string_view given) const;
  /// For the value of an Authorization header.
  [[nodiscard]] Verdict for_bearer(std::string_view authorization) const;

  static std::string_view explain(Verdict refusal);

 private:
  std::string token_;
  bool listens_on_loopback_;
};

}  // namespace ratewell
