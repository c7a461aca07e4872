#include "model/subject.hpp"

#include <sodium/crypto_shorthash_siphash24.h>

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <stdexcept>

#include <openssl/evp.h>
#include <openssl/rand.h>

#include "base/text.hpp"

namespace ratewell {
namespace {

using Sha256 = std::array<unsigned char, 32>;

Sha256 sha256(std::initializer_list<std::string_view> parts) {
  // Looking up the algorithm and making a context cost more than hashing a subject.
  thread_local const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> algorithm(
      EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free);
  thread_local const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(
      EVP_MD_CTX_new(), EVP_MD_CTX_free);

  Sha256 hash{};
  bool ok = context && EVP_DigestInit_ex2(context.get(), algorithm.get(), nullptr) == 1;
  for (const std::string_view part : parts) {
    ok = ok && EVP_DigestUpdate(context.get(), part.data(), part.size()) == 1;
  }
  if (!ok || EVP_DigestFinal_ex(context.get(), hash.data(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL could not compute SHA-256");
  }
  return hash;
}

}  // namespace

void Subject::add(std::string_view name, std::string_view value) {
  const std::size_t start = bytes_.size();
  bytes_.resize(start + name.size() + 3 + value.size());
  char* out = &bytes_[start];
  out += name.copy(out, name.size());
  *out++ = '=';
  *out++ = static_cast<char>(value.size() / 256);
  *out++ = static_cast<char>(value.size() % 256);
  value.copy(out, value.size());
}

std::vector<Subject::Part> Subject::parts() const {
  std::vector<Part> found;
  for (std::string_view rest = bytes(); !rest.empty();) {
    const std::string_view name = take_until(rest, "=");
    const std::size_t size = (std::size_t{256} * static_cast<std::uint8_t>(rest[0])) +
                             static_cast<std::uint8_t>(rest[1]);
    found.push_back({name, rest.substr(2, size)});
    rest.remove_prefix(2 + size);
  }
  return found;
}

Subject Subject::abridged() const {
  constexpr std::size_t most_parts = 9;
  if (bytes_.size() <= abridged_from) return *this;
  Subject shorter;
  for (std::size_t count = 0; const auto& [name, value] : parts()) {
    if (count++ < most_parts) shorter.add(name, value.substr(0, abridged_from));
  }
  return shorter;
}

Digester::Digester(std::string_view secret) : key_(sha256({secret})), is_shared_(true) {}

Digester::Digester() : is_shared_(false) {
  if (RAND_bytes(key_.data(), sizeof(key_)) != 1) {
    throw std::runtime_error("OpenSSL could not make a random key");
  }
}

Digester::Digester(std::span<const std::uint8_t> salt, std::string_view secret)
    : key_(sha256({{reinterpret_cast<const char*>(salt.data()), salt.size()}, secret})),
      is_shared_(false) {}

Digest Digester::operator()(const Subject& subject) const {
  const std::string_view bytes = subject.bytes();
  Digest digest;
  if (is_shared_) {
    // A secret prefix is a sound key here: half the hash is dropped, so it cannot be extended.
    const Sha256 hash = sha256({{reinterpret_cast<const char*>(key_.data()), key_.size()}, bytes});
    std::copy_n(hash.begin(), digest.size(), digest.begin());
  } else {
    crypto_shorthash_siphashx24(digest.data(), reinterpret_cast<const unsigned char*>(bytes.data()),
                                bytes.size(), key_.data());
  }
  return digest;
}

}  // namespace ratewell
