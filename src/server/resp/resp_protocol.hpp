#pragma once

#include <optional>
#include <string>

#include "server/connection_context.hpp"
#include "server/net/pipelined_protocol.hpp"
#include "server/resp/command_parser.hpp"
#include "server/resp/commands.hpp"

namespace ratewell::resp {

/// Enough of Redis's protocol for stock clients to connect and send CL.THROTTLE.
class RespProtocol final : public PipelinedProtocol {
 public:
  RespProtocol(Transport& transport, const ConnectionContext& context)
      : PipelinedProtocol(transport), context_(context), access_(context.access.for_token("")) {}

  void on_input(std::string_view& input) override;
  void on_stall() override { end_with(error("ERR the command did not arrive in time")); }

 private:
  /// The commands between MULTI and EXEC, as they arrived.
  struct Transaction {
    std::string queued;
    std::size_t count = 0;
    bool is_too_large = false;
  };

  [[nodiscard]] bool is_in_request() const override { return has_partial_command_; }
  Reply next_reply() { return {shared_from_this(), next_sequence()}; }
  void end_with(std::string_view last_reply);

  void take(const Words& words, std::string_view raw);
  void execute(Transaction transaction);
  void run(std::string_view name, const Words& words);
  std::string answer_handshake(std::string_view name, const Words& words);
  std::string hello(const Words& words);
  std::string log_in(std::string_view password);

  ConnectionContext context_;
  AdminAccess::Verdict access_;
  bool speaks_resp3_ = false;
  bool has_partial_command_ = false;
  std::optional<Transaction> transaction_;
};

}  // namespace ratewell::resp
