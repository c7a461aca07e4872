#pragma once

#include "server/admin_access.hpp"
#include "server/fleet/fleet_view.hpp"
#include "server/metrics/monitor.hpp"
#include "server/server_options.hpp"
#include "server/worker.hpp"

namespace ratewell {

/// What a front end needs in order to serve one connection.
struct ConnectionContext {
  Worker& worker;
  Monitor& monitor;
  const AdminAccess& access;
  const ServerOptions& options;
  OverrideStore& override_store;
  FleetView& fleet;
};

}  // namespace ratewell
