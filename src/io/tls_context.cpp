#include "io/tls_context.hpp"

#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace ratewell {
namespace {

Failed cannot_load(std::string_view what, const std::filesystem::path& file) {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  const char* reason = ERR_reason_error_string(error);
  return bad_request(fmt::format(
      "cannot load the {} {}: {}", what, file.string(),
      reason != nullptr ? reason : std::generic_category().message(ERR_GET_REASON(error))));
}

/// Agrees to the protocol that the connection's application data names, if the client offers it.
int choose_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* length,
                    const unsigned char* offered, unsigned int offered_bytes, void* /*unused*/) {
  const std::string_view wanted = *static_cast<const std::string_view*>(SSL_get_app_data(ssl));
  for (unsigned at = 0; at < offered_bytes; at += 1 + offered[at]) {
    if (std::string_view(reinterpret_cast<const char*>(offered + at + 1), offered[at]) != wanted)
      continue;
    *chosen = offered + at + 1;
    *length = offered[at];
    return SSL_TLSEXT_ERR_OK;
  }
  return SSL_TLSEXT_ERR_NOACK;
}

void prepare_server(SSL_CTX* context, bool asks_for_certificate) {
  SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // Connections last, so there is little to gain from resuming one.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_num_tickets(context, 0);
  if (asks_for_certificate)
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
}

}  // namespace

TlsContext::TlsContext(TlsFiles files, Side side, Log log)
    : files_(std::move(files)),
      side_(side),
      log_(std::move(log)),
      tried_(stamps()),
      context_(load().or_throw()) {}

std::shared_ptr<SSL_CTX> TlsContext::current() {
  const std::scoped_lock lock(mutex_);
  refresh();
  return context_;
}

bool TlsContext::pins(const X509* certificate) {
  if (files_.ca.empty()) return false;
  const auto context = current();
  const auto* trusted = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context.get()));
  for (int i = 0; i < sk_X509_OBJECT_num(trusted); ++i) {
    const X509* each = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(trusted, i));
    if (each != nullptr && X509_cmp(each, certificate) == 0) return true;
  }
  return false;
}

std::optional<std::string> TlsContext::problem() {
  const std::scoped_lock lock(mutex_);
  refresh();
  return problem_;
}

void TlsContext::refresh() {
  const Instant now = std::chrono::steady_clock::now();
  const Stamps found = stamps();
  if (found == std::exchange(tried_, found) && now < retry_at_) return;
  const auto fresh = load();
  // What mends a failure, such as a permission, need not change a file's time.
  retry_at_ = fresh ? Instant::max() : now + std::chrono::seconds(1);
  if (fresh) {
    context_ = *fresh;
    if (std::exchange(problem_, std::nullopt)) log_(LogLevel::info, "loaded the new TLS files");
    return;
  }
  const std::string problem = "keeping the old TLS files: " + fresh.failure().message;
  if (std::exchange(problem_, problem) != problem) log_(LogLevel::warning, problem);
}

TlsContext::Stamps TlsContext::stamps() const {
  std::error_code ignored;
  return {last_write_time(files_.ca, ignored), last_write_time(files_.certificate, ignored),
          last_write_time(files_.key, ignored)};
}

Result<std::shared_ptr<SSL_CTX>> TlsContext::load() const {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* raw = context.get();
  SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  // An encrypted key must fail, not ask the terminal for its phrase.
  SSL_CTX_set_default_passwd_cb(raw, [](char*, int, int, void*) { return 0; });
  if (!files_.ca.empty() && SSL_CTX_load_verify_file(raw, files_.ca.c_str()) != 1)
    return cannot_load("CA file", files_.ca);
  if (side_ == Side::client && files_.ca.empty()) SSL_CTX_set_default_verify_paths(raw);
  if (side_ == Side::server) prepare_server(raw, !files_.ca.empty());
  if (files_.certificate.empty()) return context;
  if (SSL_CTX_use_certificate_chain_file(raw, files_.certificate.c_str()) != 1) {
    return cannot_load("certificate", files_.certificate);
  }
  const auto& key = files_.key.empty() ? files_.certificate : files_.key;
  if (SSL_CTX_use_PrivateKey_file(raw, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(raw) != 1) {
    return cannot_load("private key", key);
  }
  return context;
}

}  // namespace ratewell
