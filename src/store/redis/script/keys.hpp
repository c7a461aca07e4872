#pragma once

#include <string>
#include <string_view>

#include "model/charge.hpp"

namespace ratewell::redis {

/// The version of key names and of what they hold.
inline constexpr int format_version = 1;

std::string hash_tag_of(const Digest& subject);

/// Such as "ratewell:1:login:l60s:{3q2-7wAAAAAAAAAAAAAAAA}".
std::string key_of(std::string_view prefix, const Charge& charge);

/// A key that is never touched, and is the same for every limit of a subject.
std::string anchor_key_of(std::string_view prefix, const Digest& subject);

/// `key_of` for many charges. In a batch, most keys differ from the one before only in the subject.
class KeyFormatter {
 public:
  explicit KeyFormatter(std::string_view prefix) : prefix_(prefix) {}

  /// Valid until the next call. The charge must last as long.
  std::string_view key_of(const Charge& charge);

 private:
  std::string_view prefix_;
  const Charge* last_ = nullptr;
  std::string key_;
  std::string hash_tag_;
};

}  // namespace ratewell::redis
