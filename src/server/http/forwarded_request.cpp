#include "server/http/forwarded_request.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "wire/request_fields.hpp"

namespace ratewell::http {
namespace {

// Envoy puts the client's path after this.
constexpr std::string_view envoy_prefix = "/v1/auth/envoy";

Failed missing_header(std::string_view name) {
  return bad_request(fmt::format(
      "the proxy must send exactly one {} header; use its configuration from deploy/", name));
}

Result<std::string_view> sole_header(const HttpRequest& question, std::string_view name) {
  const std::string lower = lower_case(name);
  if (std::ranges::count(question.headers, lower, &Header::name) != 1) return missing_header(name);
  return question.header(lower).value_or("");
}

struct Client {
  IpAddress address;
  bool has_entries_before = false;
};

/// Each trusted hop vouches for the entry that it added, and whatever is further left is hearsay.
Result<Client> find_client(const HttpRequest& question, std::span<const IpRange> trusted) {
  std::optional<Client> client;
  for (const Header& header : std::views::reverse(question.headers)) {
    if (header.name != "x-forwarded-for") continue;
    for (std::string_view list = header.value; !list.empty();) {
      const std::size_t start = list.rfind(',') + 1;
      const std::string_view entry = trim(list.substr(start));
      list = list.substr(0, start > 0 ? start - 1 : 0);
      // nginx writes "unix:" for a peer on its Unix socket, which is a hop on its own machine.
      if (entry.empty() || (!client && entry == "unix:")) continue;
      if (client && !client->address.is_in_any(trusted)) return Client{client->address, true};
      const auto address = IpAddress::parse(entry);
      if (!address)
        return bad_request(
            "X-Forwarded-For has something other than an IP address where the client's should be");
      client = {*address};
    }
  }
  if (client) return *client;
  return bad_request(
      "the proxy must send the client's address in X-Forwarded-For; use its configuration from "
      "deploy/");
}

/// The client's headers and query parameters that the rules read. Nothing for one with two values.
std::map<std::string, std::optional<std::string>> chosen_by_client(const HttpRequest& question,
                                                                   std::string_view query,
                                                                   const RuleSet& rules) {
  std::map<std::string, std::optional<std::string>> values;
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!rules.reads(name)) return;
    std::optional<std::string>& kept = values.try_emplace(name, value).first->second;
    if (kept != value || value.size() > max_value_bytes) kept.reset();
  };
  for (const auto& [name, value] : question.headers) add("header." + name, value);
  while (!query.empty()) {
    std::string_view value = take_until(query, "&");
    const std::string name = "query." + lower_case(decode_form(take_until(value, "=")));
    add(name, decode_form(value));
  }
  return values;
}

struct RequestLine {
  std::string_view method;
  std::string_view host;
  std::string_view target;
};

Result<RequestLine> original_request_line(const HttpRequest& question, Proxy proxy) {
  if (proxy == Proxy::envoy) {
    return RequestLine{question.method, question.header("host").value_or(""),
                       std::string_view(question.target).substr(envoy_prefix.size())};
  }
  const auto method = sole_header(question, "X-Forwarded-Method");
  if (!method) return method.failure();
  const auto target = sole_header(question, "X-Forwarded-Uri");
  if (!target) return target.failure();
  // An HTTP/1.0 client may name no host.
  if (!question.header("x-forwarded-host")) return RequestLine{*method, "", *target};
  const auto host = sole_header(question, "X-Forwarded-Host");
  if (!host) return host.failure();
  return RequestLine{*method, *host, *target};
}

}  // namespace

std::optional<Proxy> proxy_of(std::string_view path) {
  if (path == "/v1/auth/nginx") return Proxy::nginx;
  if (path == "/v1/auth/caddy") return Proxy::caddy;
  if (path == "/v1/auth/traefik") return Proxy::traefik;
  return path.starts_with(envoy_prefix) ? std::optional(Proxy::envoy) : std::nullopt;
}

Result<ForwardedRequest> read_forwarded(const HttpRequest& question, Proxy proxy,
                                        std::span<const IpRange> trusted, const RuleSet& rules) {
  const auto client = find_client(question, trusted);
  if (!client) return client.failure();
  const auto line = original_request_line(question, proxy);
  if (!line) return line.failure();

  std::string_view query = line->target.substr(0, line->target.find('#'));
  const std::string_view path = take_until(query, "?");
  Request request{.attributes = {{"ip", client->address.text()}}};
  for (const auto& [name, value] : {std::pair("method", line->method),
                                    {"host", line->host},
                                    {"path", path.empty() ? "/" : path}}) {
    if (rules.reads(name)) request.attributes.push_back({name, std::string(value)});
  }
  const auto chosen = chosen_by_client(question, query, rules);
  for (const auto& [name, value] : chosen) {
    if (value) request.attributes.push_back({name, *value});
  }

  ForwardedRequest forwarded{std::move(request),
                             client->has_entries_before && client->address.is_private()};
  for (const auto& [name, value] : chosen) {
    if (value) continue;
    // The application may act on one value while we judge the other.
    Attributes others;
    if (!others.read(forwarded.request) && rules.depends_on(name, others)) {
      forwarded.clients_fault =
          bad_request(fmt::format("'{}' must have one value, of up to 8 KiB", name));
    }
  }
  return forwarded;
}

}  // namespace ratewell::http
