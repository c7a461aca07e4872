#pragma once

#include "ratewell/clock.hpp"
#include "store/redis/connection/link.hpp"

namespace ratewell::redis {

/// What is added to the pause between tries, while a host asks for patience.
class BackOff {
 public:
  /// It about doubles with each failure. `usual` is the pause that there would be anyway.
  Micros after(const Fault& fault, Micros usual) {
    return extra_ = std::min<Micros>((2 * extra_) + usual, fault.longest_pause);
  }
  void end() { extra_ = {}; }

 private:
  Micros extra_{};
};

}  // namespace ratewell::redis
