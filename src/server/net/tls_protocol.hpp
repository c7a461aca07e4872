#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/tls_context.hpp"
#include "server/net/protocol.hpp"

struct ssl_st;

namespace ratewell {

/// TLS around another protocol, to which it is the transport.
class TlsProtocol final : public Protocol, private Transport {
 public:
  /// `alpn` is the inner protocol's name in the handshake.
  TlsProtocol(Transport& transport, TlsContext& context, std::string_view alpn,
              const std::function<std::shared_ptr<Protocol>(Transport&)>& make_inner);

  void on_input(std::string_view& input) override;
  void announce_stop() override { inner_->announce_stop(); }
  void drain() override { inner_->drain(); }
  void dismiss() override { inner_->dismiss(); }
  void on_stall() override;
  void on_close() override { inner_->on_close(); }
  [[nodiscard]] Phase phase() const override;

 private:
  [[nodiscard]] const IpAddress& peer() const override { return transport_.peer(); }
  std::string& output() override { return plain_output_; }
  void wake() override { transport_.wake(); }

  bool decrypt_more(std::string_view& input);
  void encrypt_output();

  Transport& transport_;
  std::string_view alpn_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  bool broken_ = false;
  std::string plain_input_;
  std::string plain_output_;
  std::shared_ptr<Protocol> inner_;
};

}  // namespace ratewell
