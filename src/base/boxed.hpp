#pragma once

#include <memory>

namespace ratewell {

/// An optional value on the heap, for one that is too large to keep in place.
template <class T>
class Boxed {
 public:
  Boxed() = default;
  Boxed(const Boxed& other) : value_(other.value_ ? std::make_unique<T>(*other.value_) : nullptr) {}
  Boxed(Boxed&&) noexcept = default;
  Boxed& operator=(Boxed other) noexcept {
    value_.swap(other.value_);
    return *this;
  }
  ~Boxed() = default;

  /// Null while it is empty.
  [[nodiscard]] const T* get() const { return value_.get(); }
  T* get() { return value_.get(); }

  T& get_or_make() {
    if (!value_) value_ = std::make_unique<T>();
    return *value_;
  }

  /// With the allocator's overhead.
  [[nodiscard]] std::size_t heap_bytes() const { return value_ ? sizeof(T) + 16 : 0; }

 private:
  std::unique_ptr<T> value_;
};

}  // namespace ratewell
