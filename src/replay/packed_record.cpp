#include "replay/packed_record.hpp"

#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "base/packing.hpp"

namespace ratewell::replay {
namespace {

/// Gives `transfer` each part of a record, in one order for packing and unpacking.
template <class MaybeConstRecord>
void for_each_part(MaybeConstRecord& record, auto& transfer) {
  auto& [attributes, key, cost, limit, rate, burst, algorithm, name, max_delay, reservation, ttl] =
      record.request;
  [&](auto&... parts) { (transfer(parts), ...); }(
      record.operation, record.coverage, record.must_be_allowed, attributes, key, cost, limit, rate,
      burst, algorithm, name, max_delay, reservation, ttl);
}

/// A size below this takes one byte.
constexpr std::uint8_t long_size = 255;

struct Packer {
  void size(std::size_t count) const {
    pack(out, static_cast<std::uint8_t>(std::min<std::size_t>(count, long_size)));
    if (count >= long_size) pack(out, count);
  }
  void operator()(const auto& plain) const { pack(out, plain); }
  void operator()(const std::string& text) const {
    size(text.size());
    out += text;
  }
  template <class T>
  void operator()(const std::optional<T>& value) const {
    pack(out, value.has_value());
    if (value) pack(out, *value);
  }
  void operator()(const std::vector<Attribute>& attributes) const {
    size(attributes.size());
    for (const auto& [name, value] : attributes) {
      (*this)(name);
      (*this)(value);
    }
  }

  std::string& out;
};

struct Unpacker {
  template <class T>
  T take() {
    T plain{};
    std::memcpy(&plain, std::exchange(next, next + sizeof(T)), sizeof(T));
    return plain;
  }
  std::size_t size() {
    const auto count = take<std::uint8_t>();
    return count < long_size ? count : take<std::size_t>();
  }
  template <class T>
  void operator()(T& plain) {
    plain = take<T>();
  }
  void operator()(std::string& text) {
    const std::size_t length = size();
    text.assign(std::exchange(next, next + length), length);
  }
  template <class T>
  void operator()(std::optional<T>& value) {
    value = take<bool>() ? std::optional(take<T>()) : std::nullopt;
  }
  void operator()(std::vector<Attribute>& attributes) {
    attributes.resize(size());
    for (auto& [name, value] : attributes) {
      (*this)(name);
      (*this)(value);
    }
  }

  const char* next;
};

}  // namespace

PackedRecord::PackedRecord(const Record& record, std::string& buffer) {
  buffer.clear();
  const Packer packer{buffer};
  for_each_part(record, packer);
  bytes_ = std::make_unique_for_overwrite<Bytes>(buffer.size());
  buffer.copy(bytes_.get(), buffer.size());
}

void PackedRecord::unpack_to(Record& record) const {
  Unpacker unpacker{bytes_.get()};
  for_each_part(record, unpacker);
}

}  // namespace ratewell::replay
