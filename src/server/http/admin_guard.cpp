#include "server/http/admin_guard.hpp"

#include <fmt/format.h>

#include "base/host_port.hpp"
#include "base/ip_address.hpp"
#include "base/text.hpp"

namespace ratewell::http {
namespace {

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
  return (origin && !lower_case(*origin).ends_with("://" + lower_case(host))) ||
         (site != "none" && site != "same-origin");
}

HttpResponse forbid(std::string_view why) {
  return problem(Status::forbidden,
                 fmt::format("refused because {}; set RATEWELL_ADMIN_TOKEN on the server and send "
                             "it as a bearer token",
                             why));
}

}  // namespace

std::optional<HttpResponse> admin_refusal(const AdminAccess& access, const HttpRequest& request) {
  using Verdict = AdminAccess::Verdict;
  const Verdict verdict = access.for_bearer(request.header("authorization").value_or(""));
  if (verdict == Verdict::wrong_token) {
    return problem(Status::unauthorized, AdminAccess::explain(verdict),
                   "WWW-Authenticate: Bearer\r\n");
  }
  if (verdict == Verdict::not_loopback)
    return problem(Status::forbidden, AdminAccess::explain(verdict));
  if (access.has_token()) return std::nullopt;
  const std::string_view host = request.header("host").value_or("");
  if (!names_this_machine(host)) return forbid("the Host header is not localhost or loopback");
  if (comes_from_another_origin(request, host)) return forbid("a page of another origin sent it");
  return std::nullopt;
}

}  // namespace ratewell::http
