#include "rules/subject.hpp"

#include <cstring>
#include <initializer_list>
#include <memory>
#include <stdexcept>

#include <openssl/evp.h>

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
  bytes_.insert(bytes_.end(), name.begin(), name.end());
  bytes_.insert(bytes_.end(), {'=', static_cast<char>(value.size() / 256),
                               static_cast<char>(value.size() % 256)});
  bytes_.insert(bytes_.end(), value.begin(), value.end());
}

Digester::Digester(std::string_view secret) {
  std::memcpy(hashed_secret_.data(), sha256({secret}).data(), hashed_secret_.size());
}

Digest Digester::operator()(const Subject& subject) const {
  // A secret prefix is a sound key here: half the hash is dropped, so it cannot be extended.
  const Sha256 hash = sha256({{hashed_secret_.data(), hashed_secret_.size()}, subject.bytes()});
  Digest digest;
  std::memcpy(digest.data(), hash.data(), digest.size());
  return digest;
}

}  // namespace ratewell
