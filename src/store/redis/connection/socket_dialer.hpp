#pragma once

#include <memory>

#include "io/event_loop.hpp"
#include "io/tls_context.hpp"
#include "store/redis/connection/link.hpp"
#include "store/redis/url.hpp"

namespace ratewell::redis {

/// Links over real sockets, on `loop`. They use TLS unless `tls` is null.
std::shared_ptr<Dialer> make_socket_dialer(EventLoop& loop, const Location& location,
                                           TlsContext* tls);

}  // namespace ratewell::redis
