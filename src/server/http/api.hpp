#pragma once

#include "server/http/admin_guard.hpp"
#include "server/http/forwarded_request.hpp"
#include "server/http/message.hpp"
#include "server/http/responder.hpp"
#include "server/monitor.hpp"
#include "server/server_options.hpp"
#include "server/worker.hpp"

namespace ratewell::http {

/// Embedded by the build, from openapi.json.
extern const std::string_view openapi_document;

/// The routes, for one event loop.
class Api {
 public:
  Api(Worker& worker, Monitor& monitor, const AdminGuard& guard, const ServerOptions& options)
      : worker_(worker), monitor_(monitor), guard_(guard), options_(options) {}

  void handle(const HttpRequest& request, const IpAddress& peer, Responder respond) const;

 private:
  void decide(Operation operation, const HttpRequest& request, Responder respond) const;
  void forward_auth(Proxy proxy, const HttpRequest& question, const IpAddress& peer,
                    Responder respond) const;
  [[nodiscard]] HttpResponse describe_server(const HttpRequest& request) const;

  Worker& worker_;
  Monitor& monitor_;
  const AdminGuard& guard_;
  const ServerOptions& options_;
};

}  // namespace ratewell::http
