#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <mutex>

#include "base/result.hpp"
#include "ratewell/options.hpp"

struct ssl_ctx_st;

namespace ratewell {

/// OpenSSL's settings for our side, loaded again when a file changes. Thread-safe.
class TlsContext {
 public:
  /// A server with a CA asks clients for a certificate.
  enum class Side : std::uint8_t { client, server };

  /// Throws `ConfigError` if a file cannot be used.
  TlsContext(TlsFiles files, Side side);

  /// Keeps the last good settings while new files cannot be loaded, as in mid-rotation.
  std::shared_ptr<ssl_ctx_st> current();

 private:
  using Stamps = std::array<std::filesystem::file_time_type, 3>;

  [[nodiscard]] Stamps stamps() const;
  [[nodiscard]] Result<std::shared_ptr<ssl_ctx_st>> load() const;

  TlsFiles files_;
  Side side_;
  std::mutex mutex_;
  Stamps loaded_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace ratewell
