#pragma once

#include <boost/json.hpp>

#include "base/ip_address.hpp"
#include "server/connection_context.hpp"
#include "server/http/responder.hpp"

// What the dashboard does to the subjects that it lists. The caller has checked access.

namespace ratewell::http {

void peek_subjects(const ConnectionContext& context, const boost::json::value& body,
                   const IpAddress& peer, const Responder& respond);
void reset_subject(const ConnectionContext& context, const boost::json::value& body,
                   const IpAddress& peer, const Responder& respond);
void reveal_subject(const ConnectionContext& context, const boost::json::value& body,
                    const IpAddress& peer, const Responder& respond);
void override_subject(const ConnectionContext& context, const boost::json::value& body,
                      const IpAddress& peer, const Responder& respond);

}  // namespace ratewell::http
