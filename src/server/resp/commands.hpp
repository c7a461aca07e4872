#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/net/pipelined_protocol.hpp"
#include "server/resp/command_parser.hpp"

// The commands that touch state, as redis-cell has them.

namespace ratewell {
class Worker;
}

namespace ratewell::resp {

/// What metrics call the limit of a CL.THROTTLE.
inline constexpr std::string_view throttle_limit = "cl.throttle";

/// The means to answer one command, now or later, with the bytes for the wire. Call it once.
struct Reply {
  std::shared_ptr<PipelinedProtocol> protocol;
  PipelinedProtocol::Sequence sequence;

  void operator()(std::string_view reply) const {
    protocol->answer(sequence, [reply](std::string& out, bool /*is_last*/) { out += reply; });
  }
};

/// An error reply. `text` starts with its code, such as ERR.
std::string error(std::string_view text);
std::string wrong_arity(std::string_view command);

/// Whether the command gives capacity back.
bool is_refund(const Words& throttle_words);

/// CL.THROTTLE key max_burst count period [quantity]
void throttle(Worker& worker, const Words& words, Reply reply);
/// DEL key [key ...]
void delete_keys(Worker& worker, const Words& words, Reply reply);

}  // namespace ratewell::resp
