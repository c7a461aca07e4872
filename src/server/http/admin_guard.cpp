#include "server/http/admin_guard.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>

#include "base/host_port.hpp"
#include "base/ip_address.hpp"
#include "base/text.hpp"

namespace ratewell::http {
namespace {

bool bears(const HttpRequest& request, std::string_view token) {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view header = request.header("authorization").value_or("");
  if (lower_case(header.substr(0, scheme.size())) != scheme) return false;
  const std::string_view given = trim(header.substr(scheme.size()));
  return given.size() == token.size() &&
         CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0;
}

/// Any other name may be an outside page's own, rebound to this machine.
bool names_this_machine(std::string_view host) {
  const auto address = HostPort::parse(host, 0);
  if (!address) return false;
  const auto ip = IpAddress::parse(address->host);
  return ip ? ip->is_loopback() : lower_case(address->host) == "localhost";
}

bool comes_from_another_origin(const HttpRequest& request, std::string_view host) {
  const auto origin = request.header("origin");
  const std::string_view site = request.header("sec-fetch-site").value_or("none");
  return (origin && lower_case(*origin) != "http://" + lower_case(host)) ||
         (site != "none" && site != "same-origin");
}

HttpResponse forbid(std::string_view why) {
  return problem(Status::forbidden,
                 fmt::format("refused because {}; set RATEWELL_ADMIN_TOKEN on the server and send "
                             "it as a bearer token",
                             why));
}

}  // namespace

std::optional<HttpResponse> AdminGuard::refusal(const HttpRequest& request) const {
  if (!token_.empty()) {
    if (bears(request, token_)) return std::nullopt;
    return problem(Status::unauthorized,
                   "this needs the server's RATEWELL_ADMIN_TOKEN, as 'Authorization: Bearer TOKEN'",
                   "WWW-Authenticate: Bearer\r\n");
  }
  const std::string_view host = request.header("host").value_or("");
  if (!listens_on_loopback_) return forbid("the server listens beyond loopback");
  if (!names_this_machine(host)) return forbid("the Host header is not localhost or loopback");
  if (comes_from_another_origin(request, host)) return forbid("a page of another origin sent it");
  return std::nullopt;
}

}  // namespace ratewell::http
