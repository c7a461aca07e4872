#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/instant.hpp"
#include "base/result.hpp"
#include "ratewell/options.hpp"

struct ssl_ctx_st;
struct x509_st;

namespace ratewell {

/// OpenSSL's settings for our side, loaded again when a file changes. Thread-safe.
class TlsContext {
 public:
  /// A server with a CA asks clients for a certificate.
  enum class Side : std::uint8_t { client, server };

  /// Throws `ConfigError` if a file cannot be used.
  TlsContext(TlsFiles files, Side side, Log log);

  /// Keeps the last good settings while new files cannot be loaded, as in mid-rotation.
  std::shared_ptr<ssl_ctx_st> current();
  /// Whether the CA file has this very certificate, which is then trusted whatever its name.
  [[nodiscard]] bool pins(const x509_st* certificate);

  /// Why the files as they are now are not in use.
  std::optional<std::string> problem();

 private:
  using Stamps = std::array<std::filesystem::file_time_type, 3>;

  void refresh();
  [[nodiscard]] Stamps stamps() const;
  [[nodiscard]] Result<std::shared_ptr<ssl_ctx_st>> load() const;

  TlsFiles files_;
  Side side_;
  Log log_;
  std::mutex mutex_;
  /// Of the files as they were last tried.
  Stamps tried_;
  Instant retry_at_ = Instant::max();
  std::optional<std::string> problem_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace ratewell
