#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "server/http/message.hpp"

namespace ratewell::http {

/// The means to answer one request, now or later, on its connection's thread. Call it once.
class Responder {
 public:
  class Sink {
   public:
    virtual void answer(std::uint64_t sequence, HttpResponse response) = 0;

   protected:
    ~Sink() = default;
  };

  Responder(std::shared_ptr<Sink> sink, std::uint64_t sequence)
      : sink_(std::move(sink)), sequence_(sequence) {}

  void operator()(HttpResponse response) const { sink_->answer(sequence_, std::move(response)); }

 private:
  std::shared_ptr<Sink> sink_;
  std::uint64_t sequence_;
};

}  // namespace ratewell::http
