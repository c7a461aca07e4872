#include "server/http/client_address.hpp"

#include <algorithm>
#include <array>
#include <string>

#include <fmt/format.h>

namespace ratewell::http {
namespace {

constexpr std::string_view cloudfront_header = "cloudfront-viewer-address";

std::optional<IpAddress> address_in(const Header& header) {
  // CloudFront adds a port even to an IPv6 address, with no brackets.
  const std::string_view value = header.value;
  return IpAddress::parse(header.name == cloudfront_header ? value.substr(0, value.rfind(':'))
                                                           : value);
}

/// The CDN's entry, if trusted proxies vouch for it. A client may have written any further left.
std::optional<IpAddress> cdn_in(std::string_view list, const ServerOptions& options) {
  while (!list.empty()) {
    const std::size_t start = list.rfind(',') + 1;
    const auto entry = find_client(list.substr(start), {});
    list = list.substr(0, start > 0 ? start - 1 : 0);
    if (!entry) break;
    const std::optional<ForwardedClient>& hop = *entry;
    if (!hop) continue;
    if (hop->address.is_in_any(options.client_header.senders)) return hop->address;
    if (!hop->address.is_in_any(options.trusted_proxies)) break;
  }
  return std::nullopt;
}

/// Without the header, the request is the sender's own, as a CDN's health check is.
Result<ClientAddress> client_named_by(const ClientAddress& sender, const HttpRequest& question,
                                      std::string_view name) {
  const auto header = std::ranges::find(question.headers, name, &Header::name);
  if (header == question.headers.end()) return sender;
  const auto address = address_in(*header);
  if (!address || std::ranges::count(question.headers, name, &Header::name) > 1) {
    return bad_request(fmt::format(
        "the header {} must hold one IP address; give --client-header one that the CDN sets itself",
        name));
  }
  return ClientAddress{*address};
}

ClientAddress::Looks looks_of(const ForwardedClient& client, const HttpRequest& question) {
  using enum ClientAddress::Looks;
  if (client.has_entries_before)
    return client.address.is_private() ? like_a_load_balancer : like_a_cdn;
  // Caddy, Traefik and ingress-nginx drop a stranger's X-Forwarded-For, and pass on these.
  static constexpr std::array<std::string_view, 5> cdn_headers{
      "cf-connecting-ip", "true-client-ip", "fastly-client-ip", "x-azure-clientip",
      cloudfront_header};
  const auto names_another = [&](const Header& header) {
    return std::ranges::count(cdn_headers, header.name) > 0 && address_in(header) != client.address;
  };
  return std::ranges::any_of(question.headers, names_another) ? like_a_cdn : like_a_client;
}

}  // namespace

std::string forwarded_for(const HttpRequest& question) {
  std::string list;
  for (const Header& header : question.headers) {
    if (header.name == "x-forwarded-for") list.append(list.empty() ? "" : ",").append(header.value);
  }
  return list;
}

Result<ClientAddress> client_of(std::string_view hops, const HttpRequest& question,
                                const ServerOptions& options) {
  const ClientHeader& header = options.client_header;
  if (const auto cdn = header.senders.empty() ? std::nullopt : cdn_in(hops, options))
    return client_named_by({*cdn, ClientAddress::Looks::like_a_cdn}, question, header.name);

  const auto found = find_client(hops, options.trusted_proxies);
  if (!found) return found.failure();
  const std::optional<ForwardedClient>& client = *found;
  if (!client) {
    return bad_request(
        "the proxy must send the client's address in X-Forwarded-For; use its configuration from "
        "deploy/");
  }
  const ClientAddress listed{client->address, looks_of(*client, question)};
  // One trusted hop is not enough: a load balancer passes the header on from anyone.
  const bool believes_header = !header.name.empty() && header.senders.empty() &&
                               client->address.is_in_any(options.trusted_proxies);
  return believes_header ? client_named_by(listed, question, header.name) : listed;
}

}  // namespace ratewell::http
