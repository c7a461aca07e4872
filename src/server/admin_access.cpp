#include "server/admin_access.hpp"

#include <openssl/crypto.h>

#include "base/text.hpp"

namespace ratewell {

AdminAccess::Verdict AdminAccess::for_token(std::string_view given) const {
  if (!has_token()) return listens_on_loopback_ ? Verdict::granted : Verdict::not_loopback;
  const bool matches = given.size() == token_.size() &&
                       CRYPTO_memcmp(given.data(), token_.data(), token_.size()) == 0;
  return matches ? Verdict::granted : Verdict::wrong_token;
}

AdminAccess::Verdict AdminAccess::for_bearer(std::string_view authorization) const {
  const bool is_bearer = lower_case(take_until(authorization, " ")) == "bearer";
  return for_token(is_bearer ? trim(authorization) : "");
}

std::string_view AdminAccess::explain(Verdict refusal) {
  if (refusal == Verdict::wrong_token) {
    return "giving capacity back, overrides and seeing subjects need the server's "
           "RATEWELL_ADMIN_TOKEN, as a "
           "bearer token or by AUTH";
  }
  return "on a listener beyond loopback, giving capacity back, overrides and seeing subjects need "
         "RATEWELL_ADMIN_TOKEN to be set";
}

}  // namespace ratewell
