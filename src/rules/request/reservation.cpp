#include "rules/request/reservation.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/rand.h>

namespace ratewell {
namespace {

constexpr std::size_t longest_id = 128;

MaybeFailed check_fields(Operation operation, const Request& request) {
  const std::string& id = request.reservation;
  if (!decides(operation) && !amends(operation)) {
    return bad_request(
        "'reservation' and 'ttl' are for reserve, renew, settle and check; to correct a "
        "reservation's cost, settle it");
  }
  if (id.empty() && operation != Operation::reserve && operation != Operation::peek) {
    return bad_request(amends(operation)
                           ? "'reservation' is missing; give the id that it was made with"
                           : "'ttl' is for a reservation; add 'reservation', or call reserve");
  }
  if (id.size() > longest_id || !std::ranges::all_of(id, absl::ascii_isprint)) {
    return bad_request(
        fmt::format("'reservation' must be 1 to {} printable ASCII characters", longest_id));
  }
  if (request.ttl &&
      (*request.ttl < Millis(1) || *request.ttl > std::chrono::floor<Millis>(max_ttl)))
    return bad_request("ttl must be from 1ms to 24h");
  return std::nullopt;
}

}  // namespace

std::string new_reservation_id() {
  std::array<char, 16> bytes{};
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), sizeof(bytes)) != 1)
    throw std::runtime_error("OpenSSL could not make a random id");
  return absl::WebSafeBase64Escape({bytes.data(), bytes.size()});
}

MaybeFailed plan_reservation(Operation operation, const Request& request, const Digester& digest,
                             PlannedReservation& planned) {
  const bool is_needed = operation == Operation::reserve || amends(operation);
  if (!is_needed && request.reservation.empty() && !request.ttl) return std::nullopt;
  if (auto failure = check_fields(operation, request)) return failure;
  if (operation == Operation::peek) return std::nullopt;

  planned.id = request.reservation.empty() ? new_reservation_id() : request.reservation;
  if (request.ttl || !amends(operation)) planned.ttl = request.ttl ? *request.ttl : default_ttl;
  planned.covers_rates = is_needed;
  Subject id;
  id.add("reservation", planned.id);
  planned.digest = std::bit_cast<std::array<std::uint64_t, 2>>(digest(id))[0];
  return std::nullopt;
}

}  // namespace ratewell
