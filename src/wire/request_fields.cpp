#include "wire/request_fields.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "algorithms/reserving.hpp"
#include "base/query.hpp"
#include "base/text.hpp"
#include "rules/request/attributes.hpp"
#include "rules/syntax/quota_spec.hpp"

namespace ratewell {
namespace {

template <class T, class Target>
MaybeFailed assign(const Result<T>& parsed, Target& target) {
  if (!parsed) return parsed.failure();
  target = *parsed;
  return std::nullopt;
}

}  // namespace

std::optional<Operation> parse_operation(std::string_view name) {
  const auto* found = std::ranges::find(operation_names, name);
  if (found == operation_names.end()) return std::nullopt;
  return static_cast<Operation>(found - operation_names.begin());
}

bool RequestFields::is_field(std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

MaybeFailed RequestFields::set_field(std::string_view name, std::string_view value) {
  const unsigned bit = 1U << static_cast<unsigned>(std::ranges::find(names, name) - names.begin());
  if ((std::exchange(fields_seen_, fields_seen_ | bit) & bit) != 0) {
    return bad_request(fmt::format("'{}' is given twice", name));
  }
  if (name == "cost") return assign(parse_cost(value), request_.cost);
  if (name == "burst") return assign(parse_burst(value), request_.burst);
  if (name == "algorithm") return assign(parse_algorithm(value), request_.algorithm);
  if (name == "ttl") {
    const auto ttl = parse_duration("ttl", value);
    if (!ttl || *ttl > max_ttl) {
      return bad_request(fmt::format(
          "ttl takes a whole number with a unit, such as 30s or 5m, from 1ms to 24h; not {}",
          quote(value)));
    }
    request_.ttl = std::chrono::floor<std::chrono::milliseconds>(*ttl);
    return std::nullopt;
  }
  if (name == "key") {
    request_.key = value;
    return std::nullopt;
  }
  if (value.empty()) return bad_request(fmt::format("'{}' is empty", name));
  if (name == "rate") request_.rate = value;
  if (name == "limit") request_.limit = value;
  if (name == "name") request_.name = value;
  if (name == "reservation") request_.reservation = value;
  return std::nullopt;
}

MaybeFailed RequestFields::add_attribute(std::string_view name, std::string_view value) {
  if (request_.attributes.size() == max_attributes) return too_many_attributes();
  request_.attributes.push_back({std::string(name), std::string(value)});
  return std::nullopt;
}

MaybeFailed RequestFields::add_pair(std::string_view name, std::string_view value,
                                    Operation operation) {
  const std::string lower = lower_case(name);
  const bool is_taken = lower == "reservation" || lower == "ttl"
                            ? operation == Operation::reserve || amends(operation)
                            : is_field(lower) && lower != "name";
  return is_taken ? set_field(lower, value) : add_attribute(name, value);
}

Result<Request> parse_query(std::string_view query, Operation operation) {
  RequestFields fields;
  while (const auto parameter = take_parameter(query)) {
    const auto& [name, value] = *parameter;
    if (!value) {
      return bad_request(
          fmt::format("{} in the query has no value; write NAME=VALUE", quote(name)));
    }
    if (auto failure = fields.add_pair(name, *value, operation)) return *failure;
  }
  return std::move(fields).take();
}

}  // namespace ratewell
