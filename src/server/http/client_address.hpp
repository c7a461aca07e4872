#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/ip_address.hpp"
#include "base/result.hpp"
#include "server/http/message.hpp"
#include "server/server_options.hpp"

// Who the client is, going by what a trusted proxy's question says.

namespace ratewell::http {

struct ClientAddress {
  /// What a request says of itself, which anyone can forge. It is good only for a warning.
  enum class Looks : std::uint8_t { like_a_client, like_a_load_balancer, like_a_cdn };

  IpAddress address;
  Looks looks = Looks::like_a_client;
};

/// All of the question's X-Forwarded-For headers, as one list.
std::string forwarded_for(const HttpRequest& question);

/// `hops` is that list. No failure repeats anything from the request.
Result<ClientAddress> client_of(std::string_view hops, const HttpRequest& question,
                                const ServerOptions& options);

}  // namespace ratewell::http
