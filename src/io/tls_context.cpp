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

}  // namespace

ClientTls::ClientTls(TlsFiles files)
    : files_(std::move(files)), loaded_(stamps()), context_(load().or_throw()) {}

std::shared_ptr<SSL_CTX> ClientTls::current() {
  const std::scoped_lock lock(mutex_);
  if (const Stamps now = stamps(); now != std::exchange(loaded_, now)) {
    if (auto fresh = load()) context_ = *fresh;
  }
  return context_;
}

ClientTls::Stamps ClientTls::stamps() const {
  std::error_code ignored;
  return {last_write_time(files_.ca, ignored), last_write_time(files_.certificate, ignored),
          last_write_time(files_.key, ignored)};
}

Result<std::shared_ptr<SSL_CTX>> ClientTls::load() const {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* raw = context.get();
  SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  // An encrypted key must fail, not ask the terminal for its phrase.
  SSL_CTX_set_default_passwd_cb(raw, [](char*, int, int, void*) { return 0; });
  if ((files_.ca.empty() ? SSL_CTX_set_default_verify_paths(raw)
                         : SSL_CTX_load_verify_file(raw, files_.ca.c_str())) != 1) {
    return cannot_load("CA file", files_.ca);
  }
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
