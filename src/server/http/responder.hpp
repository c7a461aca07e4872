#pragma once

#include <memory>
#include <string>

#include "server/http/message.hpp"
#include "server/net/pipelined_protocol.hpp"

namespace ratewell::http {

/// The means to answer one request, now or later, on its connection's thread. Call it once.
struct Responder {
  std::shared_ptr<PipelinedProtocol> protocol;
  PipelinedProtocol::Sequence sequence;
  Framing framing;

  void operator()(const HttpResponse& response) const {
    protocol->answer(sequence, [&](std::string& out, bool is_last) {
      append_response(out, response, framing, /*keep_alive=*/!is_last);
    });
  }
};

}  // namespace ratewell::http
