// libFuzzer targets for every parser of ours. FUZZ_TARGET chooses one. Besides not crashing, each
// must keep what it promises of its result.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <source_location>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "replay/formats/given_format.hpp"
#include "replay/packed_record.hpp"
#include "rules/envoy/resolve.hpp"
#include "rules/native/resolve.hpp"
#include "rules/native/rules_file.hpp"
#include "rules/request/canonical.hpp"
#include "rules/syntax/quota_spec.hpp"
#include "server/dashboard/subject_handle.hpp"
#include "server/grpc/incoming_call.hpp"
#include "server/http/forwarded_request.hpp"
#include "server/http/request_parser.hpp"
#include "server/resp/command_parser.hpp"
#include "store/redis/connection/handshake.hpp"
#include "store/redis/routing/slots.hpp"
#include "store/redis/script/batch.hpp"
#include "wire/json_fields.hpp"
#include "wire/override_json.hpp"
#include "wire/request_fields.hpp"
#include "wire/request_json.hpp"

namespace ratewell {
namespace {

void require(bool condition, std::source_location where = std::source_location::current()) {
  if (condition) return;
  (void)std::fprintf(stderr, "broken promise at line %u\n", where.line());
  std::abort();
}

/// Messages go into JSON, logs and terminals.
template <class T>
bool succeeded(const Result<T>& result) {
  if (!result) require(printable(result.failure().message) == result.failure().message);
  return static_cast<bool>(result);
}

const RuleSet& sample_rules() {
  static const RuleSet rules = parse_rules(R"(limits:
    - {name: a, rate: 5/s, per: ip, match: {path: /api/*, host: '*.org'}, unless: {method: GET}}
    - {name: b, rate: 5/s, per: [header.user | query.user, user], ignore_case: true, cost: n}
    - {name: c, rate: 5/month, timezone: Asia/Tokyo, count_from: q, anchor_from: day})",
                                           "");
  return rules;
}

const Digester& digester() {
  static const Digester digest("");
  return digest;
}

void carry_out(const Plan& plan) {
  for (const PlannedCharge& planned : plan.charges) {
    const Charge& charge = planned.charge;
    require(is_plain_name(charge.name));
    const auto& [quota, cost, max_delay] = charge.demand;
    require(cost >= 0 && cost <= max_amount + 1 && quota.period > Micros(0) &&
            quota.period <= max_period);
    State state = unused_state(quota.algorithm);
    const Account account{&charge.demand, &state};
    require(apply(Operation::check, {&account, 1}, Time(max_period)) == (cost <= quota.capacity));
  }
}

void judge(const RuleSet& rules, const Request& request) {
  Plan plan;
  if (const auto failure = resolve(rules, digester(), Operation::check, request, plan)) {
    return require(printable(failure->message) == failure->message);
  }
  carry_out(plan);
}

void fuzz_envoy_config(std::string_view input) try {
  envoy::Config config;
  config.settings.merges_domains = true;
  envoy::add_domain(config, take_until(input, "\f"), "");
  if (!input.empty()) envoy::add_domain(config, input, "");
  envoy::compile_patterns(config);
  for (const std::string_view domain : {"d", "other"}) {
    const envoy::DescriptorRequest question{
        domain, {{{{"a", "x"}, {"a", "yz"}}}, {{{"a", "x"}}}, {{{"a", "x"}}}}};
    const auto resolution = envoy::resolve(config, sample_rules(), digester(), question);
    if (succeeded(resolution)) carry_out(resolution->plan);
  }
} catch (const ConfigError& error) {
  require(printable(error.what()) == error.what());
}

void fuzz_grpc_call(std::string_view input) {
  grpc::IncomingCall call({});
  while (!input.empty() && !input.starts_with('\0')) {
    std::string_view line = take_until(input, "\n");
    const std::string_view name = take_until(line, " ");
    call.add_header(name, line);
  }
  call.add_data(input);
  require(call.deadline() >= Instant());
  if (!call.refusal(true)) require(grpc::framed(call.question().message) == input);
}

void fuzz_resp(std::string_view input) {
  resp::Words words;
  for (std::string_view before = input; !input.empty(); before = input) {
    const auto is_whole = resp::take_command(input, words);
    if (!succeeded(is_whole) || !*is_whole) return;
    // No shorter start of a command may pass for it, or be refused.
    std::string_view cut = before.substr(0, before.size() - input.size() - 1);
    const auto early = resp::take_command(cut, words);
    require(early && !*early);
  }
}

void fuzz_http(std::string_view input) {
  static const OverrideTable none("", nullptr);
  static const ServerOptions options{
      .endpoints = {},
      .trusted_proxies = {*IpRange::parse("10.0.0.0/8")},
      .client_header = {"cloudfront-viewer-address", {*IpRange::parse("10.1.0.0/16")}}};
  http::RequestParser parser;
  while (parser.feed(input) == http::RequestParser::Progress::complete) {
    const auto proxy = http::proxy_of(parser.request().path()).value_or(http::Proxy::nginx);
    const auto forwarded =
        http::read_forwarded(parser.request(), proxy, options, sample_rules(), none);
    if (succeeded(forwarded)) judge(sample_rules(), forwarded->request);
  }
}

void fuzz_query(std::string_view input) {
  if (const auto request = parse_query(input); succeeded(request)) judge(sample_rules(), *request);
}

void fuzz_json(std::string_view input) {
  if (const auto json = parse_request_json(input); succeeded(json))
    judge(sample_rules(), json->request);
}

/// Each line as a new override, as the dashboard's handle, and as what a store holds.
void fuzz_overrides(std::string_view input) {
  OverrideTable table("", std::make_shared<ManualClock>());
  while (!input.empty()) {
    const std::string_view line = take_until(input, "\n");
    if (OverrideRecord stored; unpack_terms(line, stored)) require(!name_of(stored.action).empty());
    const auto json = parse_json(line);
    if (!succeeded(json)) continue;
    if (const auto handle = read_handle(*json, sample_rules(), table); succeeded(handle)) {
      Plan plan;
      plan.charges.emplace_back(Charge{"a", {}, {handle->quota, 1}}, "a");
      carry_out(plan);
    }
    auto made = override_from_json(*json, sample_rules(), table);
    if (!succeeded(made)) continue;
    const std::optional<NewOverride>& unended = *made;
    if (!unended) continue;
    OverrideRecord copy{.id = unended->record.id, .ends = never_ends};
    require(unpack_terms(pack_terms(unended->record), copy) &&
            pack_terms(copy) == pack_terms(unended->record));
    table.apply({copy});
    Plan plan;
    const Request request{{{"ip", "10.0.0.1"}, {"path", "/api/a"}, {"user", "a"}, {"n", "1"}}};
    if (!resolve(sample_rules(), digester(), Operation::check, request, plan, &table))
      carry_out(plan);
  }
}

void read_log(std::string_view log, std::optional<replay::LineFormat> format) {
  const replay::LogOptions options{std::move(format), true, {*IpRange::parse("10.0.0.0/8")}};
  replay::RecordParser parser(sample_rules(), options);
  while (!log.empty()) {
    replay::Record record;
    const auto parsed = parser.parse(take_until(log, "\n"), record);
    if (!succeeded(parsed) || !*parsed) continue;
    require(record.time >= Time() &&
            record.time.time_since_epoch() + max_debt_time < Micros(1LL << 53));
    std::string packed;
    std::string packed_again;
    replay::Record copy;
    replay::PackedRecord(record, packed).unpack_to(copy);
    replay::PackedRecord(copy, packed_again).unpack_to(copy);
    require(packed == packed_again);
    judge(sample_rules(), copy.request);
  }
}

void fuzz_logs(std::string_view input) { read_log(input, std::nullopt); }

/// Lines are in pairs: a format, and a line in it.
void fuzz_log_formats(std::string_view input) {
  while (!input.empty()) {
    const auto format = replay::parse_server_format(take_until(input, "\n"));
    const std::string_view line = take_until(input, "\n");
    if (succeeded(format)) read_log(line, *format);
  }
}

void fuzz_rate(std::string_view input) {
  const auto quota = make_quota(input, std::nullopt, std::nullopt);
  if (!succeeded(quota)) return;
  const std::string shown = describe(*quota);
  require(*make_quota(shown.substr(0, shown.find(' ')), std::nullopt, std::nullopt) == *quota);
}

void fuzz_rules(std::string_view input) try {
  judge(parse_rules(input, ""),
        {{{"ip", "10.0.0.1"}, {"path", "/api/a"}, {"user", "a"}, {"n", "1"}}});
} catch (const ConfigError& error) {
  require(printable(error.what()) == error.what());
}

void fuzz_addresses(std::string_view input) {
  while (!input.empty()) {
    const std::string_view text = take_until(input, "\n");
    if (const auto ip = IpAddress::parse(text)) require(IpAddress::parse(ip->text()) == ip);
    if (const auto both = HostPort::parse(text)) require(HostPort::parse(both->text()) == both);
    succeeded(IpRange::parse(text));
    if (const auto url = redis::parse_url(text); succeeded(url)) require(!url->addresses.empty());
    const std::string path = resolve_dot_segments(canonical_path(text)) + "/";
    require(path.starts_with('/') && path.find("/../") == std::string::npos);
  }
}

void fuzz_redis_replies(std::string_view input) {
  static const redis::Settings settings{.location = {}, .prefix = ""};
  // hiredis allocates for whatever length an array claims, and Redis is trusted that far.
  for (std::size_t at = input.find('*'); at < input.size(); at = input.find('*', at + 1)) {
    if (std::min(input.find('\r', at), input.size()) - at > 4) return;
  }
  redis::ReplyReader reader;
  reader.feed(input);
  while (const auto reply = reader.next()) {
    const HostPort sender{"sender", 1};
    for (const auto& range :
         redis::parse_slot_ranges(*reply, sender).value_or(std::vector<redis::SlotRange>())) {
      require(range.first <= range.last && range.last < redis::slot_count);
    }
    if (const auto target = redis::parse_redirect(*reply, sender))
      require(!target->is_unix_socket());
    const std::string message =
        redis::fault_from(*reply).message + redis::evicting_policy(*reply).value_or("");
    require(printable(message) == message);
    for (const Algorithm algorithm : {Algorithm::token_bucket, Algorithm::fixed_window,
                                      Algorithm::sliding_window, Algorithm::sliding_log}) {
      InlineJob job;
      const Charge charge{"a", {}, {*make_quota("5/s", algorithm, std::nullopt), 1}};
      job.add(charge);
      if (redis::Batch({&job}, settings).read_reply(*reply, [](const auto&...) {}) &&
          !job.failure) {
        require(job.readings[0].remaining <= 5);
      }
    }
  }
}

}  // namespace
}  // namespace ratewell

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ratewell;
  static const auto target =
      std::map<std::string, void (*)(std::string_view)>{
          {"addresses", fuzz_addresses}, {"envoy_config", fuzz_envoy_config},
          {"grpc_call", fuzz_grpc_call}, {"resp", fuzz_resp},
          {"http", fuzz_http},           {"json", fuzz_json},
          {"logs", fuzz_logs},           {"log_formats", fuzz_log_formats},
          {"wrapped_logs", fuzz_logs},   {"query", fuzz_query},
          {"rate", fuzz_rate},           {"redis_replies", fuzz_redis_replies},
          {"rules", fuzz_rules},         {"overrides", fuzz_overrides},
      }
          .at(environment_variable("FUZZ_TARGET"));
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
