#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "algorithms/state.hpp"
#include "base/result.hpp"
#include "ratewell/request.hpp"

namespace ratewell {

/// In the order of the enumeration.
inline constexpr std::array<std::string_view, 8> operation_names{
    "check", "peek", "charge", "refund", "reset", "reserve", "renew", "settle"};
std::optional<Operation> parse_operation(std::string_view name);

/// Builds a request from named text, as a query, a JSON object or a command line gives it.
class RequestFields {
 public:
  static constexpr std::array<std::string_view, 9> names{
      "key", "cost", "limit", "rate", "burst", "algorithm", "name", "reservation", "ttl"};
  static bool is_field(std::string_view name);

  MaybeFailed set_field(std::string_view name, std::string_view value);
  MaybeFailed add_attribute(std::string_view name, std::string_view value);
  /// For flat NAME=VALUE pairs, where whatever is no field is an attribute, and so is `name`.
  /// So are `reservation` and `ttl`, except to the calls on reservations.
  MaybeFailed add_pair(std::string_view name, std::string_view value, Operation operation);

  Request take() && { return std::move(request_); }

 private:
  Request request_;
  unsigned fields_seen_ = 0;
};

/// Reads "user=alice&cost=2".
Result<Request> parse_query(std::string_view query, Operation operation = Operation::check);

}  // namespace ratewell
