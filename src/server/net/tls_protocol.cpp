#include "server/net/tls_protocol.hpp"

#include <array>

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace ratewell {

TlsProtocol::TlsProtocol(Transport& transport, TlsContext& context, std::string_view alpn,
                         const std::function<std::shared_ptr<Protocol>(Transport&)>& make_inner)
    : transport_(transport),
      alpn_(alpn),
      ssl_(SSL_new(context.current().get()), SSL_free),
      inner_(make_inner(*this)) {
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_app_data(ssl_.get(), &alpn_);
  SSL_set_accept_state(ssl_.get());
}

void TlsProtocol::on_input(std::string_view& input) {
  while (!broken_ && transport_.output().size() < max_unsent_bytes) {
    std::string_view plain = plain_input_;
    inner_->on_input(plain);
    plain_input_.erase(0, plain_input_.size() - plain.size());
    const bool was_blocked = plain_output_.size() >= max_unsent_bytes;
    encrypt_output();
    const Phase inner = inner_->phase();
    if (was_blocked) continue;
    if (inner == Phase::saturated || inner == Phase::finished || !decrypt_more(input)) break;
  }
  encrypt_output();
}

/// Returns whether there is news for the inner protocol.
bool TlsProtocol::decrypt_more(std::string_view& input) {
  if (!input.empty())
    BIO_write(SSL_get_rbio(ssl_.get()), input.data(), static_cast<int>(input.size()));
  input = {};
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  ERR_clear_error();
  const int size = SSL_read(ssl_.get(), record.data(), record.size());
  if (size > 0) {
    plain_input_.append(record.data(), size);
    return true;
  }
  const int error = SSL_get_error(ssl_.get(), size);
  if (error == SSL_ERROR_ZERO_RETURN) inner_->drain();
  broken_ = error != SSL_ERROR_WANT_READ && error != SSL_ERROR_ZERO_RETURN;
  ERR_clear_error();
  return false;
}

void TlsProtocol::encrypt_output() {
  if (!broken_ && SSL_is_init_finished(ssl_.get()) == 1) {
    if (!plain_output_.empty())
      SSL_write(ssl_.get(), plain_output_.data(), static_cast<int>(plain_output_.size()));
    plain_output_.clear();
    const bool said_goodbye = (SSL_get_shutdown(ssl_.get()) & SSL_SENT_SHUTDOWN) != 0;
    if (inner_->phase() == Phase::finished && !said_goodbye) SSL_shutdown(ssl_.get());
  }
  BIO* encrypted = SSL_get_wbio(ssl_.get());
  if (const std::size_t size = BIO_ctrl_pending(encrypted); size > 0) {
    std::string& out = transport_.output();
    out.resize(out.size() + size);
    BIO_read(encrypted, &out[out.size() - size], static_cast<int>(size));
  }
}

void TlsProtocol::on_stall() {
  if (SSL_is_init_finished(ssl_.get()) == 1) return inner_->on_stall();
  broken_ = true;
  wake();
}

Protocol::Phase TlsProtocol::phase() const {
  if (broken_) return Phase::finished;
  const Phase inner = inner_->phase();
  return SSL_is_init_finished(ssl_.get()) == 1 || inner == Phase::finished ? inner
                                                                           : Phase::receiving;
}

}  // namespace ratewell
