#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/ip_address.hpp"
#include "base/result.hpp"
#include "model/overrides/override_table.hpp"
#include "ratewell/request.hpp"
#include "rules/native/rule_set.hpp"

// A client's request to a site, as its proxy describes it or its log records it.

namespace ratewell {

struct Header {
  /// In lower case.
  std::string name;
  std::string value;
};

/// What is not known is empty.
struct SiteRequest {
  std::string_view ip;
  std::string_view method;
  std::string_view host;
  std::string_view target;
  std::span<const Header> headers;
  std::string_view user{};
};

/// Gives `request` the address, and of the rest what `rules` read. Fails if the client made one of
/// those ambiguous; the failure repeats nothing from the request.
MaybeFailed add_attributes(const SiteRequest& site, const RuleSet& rules, Request& request,
                           const OverrideTable* overrides = nullptr);

struct ForwardedClient {
  IpAddress address;
  bool has_entries_before = false;
};

/// The rightmost entry of an X-Forwarded-For list that is not trusted, or the leftmost if all are.
/// Nothing if the list is empty.
Result<std::optional<ForwardedClient>> find_client(std::string_view list,
                                                   std::span<const IpRange> trusted);

}  // namespace ratewell
