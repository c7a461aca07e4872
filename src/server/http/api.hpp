#pragma once

#include "limiter/backend.hpp"
#include "limiter/engine.hpp"
#include "server/http/admin_guard.hpp"
#include "server/http/message.hpp"
#include "server/http/responder.hpp"
#include "server/skip_log.hpp"

namespace ratewell::http {

/// The routes: translates requests into calls on the engine, and decisions into replies.
class Api {
 public:
  Api(const Engine& engine, const Backend& backend, const AdminGuard& guard, SkipLog& skip_log)
      : engine_(engine), backend_(backend), guard_(guard), skip_log_(skip_log) {}

  void handle(const HttpRequest& request, Responder respond) const;

 private:
  void decide(Operation operation, const HttpRequest& request, Responder respond) const;
  [[nodiscard]] HttpResponse health() const;

  const Engine& engine_;
  const Backend& backend_;
  const AdminGuard& guard_;
  SkipLog& skip_log_;
};

}  // namespace ratewell::http
