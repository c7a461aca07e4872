#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "ratewell/error.hpp"

namespace ratewell {

/// What a step with no value returns: nothing, or why it failed.
using MaybeFailed = std::optional<Failed>;

inline Failed bad_request(std::string message) { return {Cause::bad_request, std::move(message)}; }

/// A value, or why there is none.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : content_(std::move(value)) {}
  Result(Failed failure) : content_(std::move(failure)) {}

  explicit operator bool() const { return std::holds_alternative<T>(content_); }
  T& operator*() { return std::get<T>(content_); }
  const T& operator*() const { return std::get<T>(content_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  [[nodiscard]] const Failed& failure() const { return std::get<Failed>(content_); }

  /// For configuration, where a failure is an exception. `where` starts the message.
  T or_throw(const std::string& where = "") && {
    if (!*this) throw ConfigError(where + failure().message);
    return std::move(**this);
  }

 private:
  std::variant<T, Failed> content_;
};

}  // namespace ratewell
