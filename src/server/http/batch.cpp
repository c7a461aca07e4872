#include "server/http/batch.hpp"

#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "server/http/admin_guard.hpp"
#include "server/http/rate_limit_headers.hpp"
#include "server/http/receipts.hpp"
#include "server/http/replies.hpp"
#include "wire/decision_json.hpp"
#include "wire/request_fields.hpp"
#include "wire/request_json.hpp"

namespace ratewell::http {
namespace {

constexpr std::size_t most_calls = 128;
constexpr std::array<std::string_view, 4> call_fields{"call", "after", "request_id", "traceparent"};

/// Gathers the results, and replies when the last has come.
class BatchReply {
 public:
  BatchReply(std::size_t size, Responder respond)
      : results_(size), missing_(size), respond_(std::move(respond)) {}

  void set(std::size_t position, std::string result) {
    results_[position] = std::move(result);
    if (--missing_ > 0) return;
    respond_({Status::ok, "", json_type, absl::StrCat("[", absl::StrJoin(results_, ","), "]\n")});
  }

 private:
  std::vector<std::string> results_;
  std::size_t missing_;
  Responder respond_;
};

/// The fields hold names of limits and numbers, so only their quotes need escaping.
void append_headers(std::string& json, const Decision& decision, Operation operation,
                    HeaderStyle style) {
  std::string value;
  const char* lead = "\"";
  const auto end_field = [&] {
    if (value.empty()) return;
    for (std::string_view rest = value; !rest.empty();) {
      const bool has_quote = rest.find('"') != std::string_view::npos;
      json += take_until(rest, "\"");
      if (has_quote) json += "\\\"";
    }
    json += '"';
    value.clear();
  };
  const auto start_field = [&](std::string_view name) -> std::string& {
    end_field();
    absl::StrAppend(&json, std::exchange(lead, ",\""), lower_case(name), "\":\"");
    return value;
  };
  add_rate_limit_fields(decision, style, start_field);
  if (checks(operation)) add_retry_after_field(decision, start_field);
  end_field();
}

std::string result_of(Operation operation, const Decision& decision, const Plan& plan,
                      HeaderStyle style) {
  if (const Failed* failure = decision.failure()) return failure_reply(*failure).body;
  std::string json = to_json(decision);
  // In place of the closing brace.
  json.back() = ',';
  json += R"("headers":{)";
  append_headers(json, decision, operation, style);
  json += R"(},"receipt":")";
  if (operation == Operation::check && decision.allowed()) append_receipt(json, plan);
  json += "\"}";
  return json;
}

template <class Done>
void run_call(const ConnectionContext& context, const HttpRequest& batch, std::string_view line,
              Done done) {
  Worker& worker = context.worker;
  const auto refuse = [&](const Failed& failure) {
    worker.count_unreadable(failure);
    done(failure_reply(failure).body);
  };
  auto call = parse_request_json(line, {call_fields});
  if (!call) return refuse(call.failure());
  const auto extra = [&](std::string_view name, std::string_view otherwise) {
    const auto found = call->extras.find(name);
    return found == call->extras.end() ? otherwise : found->second;
  };

  const std::string_view name = extra("call", "check");
  const auto operation = parse_operation(name);
  if (!operation) {
    return refuse(bad_request(
        fmt::format("unknown call {}; {}", quote(name), suggest(name, operation_names))));
  }
  if (operation == Operation::refund || operation == Operation::reset) {
    if (const auto refusal = admin_refusal(context.access, batch)) return done(refusal->body);
  }
  worker.decide_plan(
      *operation,
      [&](Plan& plan) {
        auto failure = resolve(worker.rules(), worker.digester(), *operation, call->request, plan,
                               &worker.overrides());
        return failure ? failure : deduct(extra("after", ""), plan);
      },
      [done = std::move(done), operation = *operation, style = context.options.headers](
          const Decision& decision, const Plan& plan) {
        done(result_of(operation, decision, plan, style));
      },
      worker.has_decision_log() ? trace_from(extra("request_id", ""), extra("traceparent", ""))
                                : nullptr);
}

}  // namespace

void serve_batch(const ConnectionContext& context, const HttpRequest& request, Responder respond) {
  if (request.method != "POST") return respond(wrong_method(request, "POST"));
  std::vector<std::string_view> lines;
  for (std::string_view rest = request.body; !rest.empty() && lines.size() <= most_calls;) {
    if (const auto line = take_until(rest, "\n"); !trim(line).empty()) lines.push_back(line);
  }
  if (lines.empty()) return respond({Status::ok, "", json_type, "[]\n"});
  if (lines.size() > most_calls) {
    return respond(problem(Status::content_too_large,
                           fmt::format("a batch has at most {} calls", most_calls)));
  }
  const auto reply = std::make_shared<BatchReply>(lines.size(), std::move(respond));
  for (std::size_t i = 0; i < lines.size(); ++i) {
    run_call(context, request, lines[i],
             [reply, i](std::string result) { reply->set(i, std::move(result)); });
  }
}

}  // namespace ratewell::http
