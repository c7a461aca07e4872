#pragma once

#include <memory>

#include "io/event_loop.hpp"
#include "store/redis/link.hpp"

namespace ratewell::redis {

/// Links over real sockets, on `loop`.
std::unique_ptr<Dialer> make_socket_dialer(EventLoop& loop);

}  // namespace ratewell::redis
