#include "replay/formats/known_formats.hpp"

#include <string>

namespace ratewell::replay {
namespace {

NamedFormat named(std::string_view name, const std::string& description,
                  Escapes escapes = Escapes::none) {
  return {name, LineFormat::parse(description, escapes).or_throw()};
}

NamedFormat combined(std::string_view name, const std::string& start) {
  return named(name,
               start + R"( $ident $remote_user [$any_time] "$request" $_ )"
                       R"("$http_referer" "$http_user_agent" "$trailing_text")",
               Escapes::backslash);
}

}  // namespace

std::span<const NamedFormat> text_formats() {
  static const auto all = [] {
    const std::string envoy_start = R"([$any_time] "$request" $status $word )";
    const std::string envoy_end = R"($number $number $number $word "$http_x_forwarded_for" )"
                                  R"("$http_user_agent" "$http_x_request_id" "$host" "$_")";
    const std::string elb = R"($any_time $word $peer_and_port $word $number $number $number )"
                            R"($status $status $number $number "$request" "$http_user_agent")";
    return std::vector{
        combined("common or combined", "$remote_addr"),
        combined("common or combined, after a virtual host", "$virtual_host $remote_addr"),
        combined("common or combined, after X-Forwarded-For", "$leading_addresses $one_peer"),
        combined("common or combined, after X-Forwarded-For",
                 R"("$http_x_forwarded_for" $one_peer)"),
        combined("older ingress-nginx", "$remote_addr - [$_]"),
        named("Envoy", envoy_start + envoy_end),
        named("Istio", envoy_start + R"($word $word "$_" )" + envoy_end +
                           " $word $word $word $remote_addr $_"),
        // It cuts a long line short, closing quote and all.
        named("HAProxy", R"($peer_and_port [$any_time] $word $word $word $status $_ "$request)",
              Escapes::hash),
        named("AWS ALB", "$word " + elb, Escapes::backslash),
        named("AWS Classic Load Balancer", elb, Escapes::backslash),
        named("Caddy's console", "$any_time\t$word\t$caddy_logger\t$_\t$caddy_json"),
        // So that a name in place of the address gets a message of its own.
        combined("common or combined", "$any_peer"),
    };
  }();
  return all;
}

std::span<const NamedFormat> wrapper_formats() {
  static const std::vector all{
      named("Kubernetes' CRI", "$iso_stamp $cri_stream $cri_flag $wrapped_line"),
      named("syslog", "$iso_stamp $syslog_host $syslog_tag: $wrapped_line"),
      named("docker logs -t", "$iso_stamp $wrapped_line"),
      named("syslog", "$syslog_stamp $syslog_host $syslog_tag: $wrapped_line"),
      named("syslog", "$syslog_stamp $syslog_tag: $wrapped_line"),
      named("syslog", "<$number>1 $iso_stamp $word $word $word $word - $wrapped_line"),
      named("syslog", "<$number>1 $iso_stamp $word $word $word $word [$_] $wrapped_line"),
      named("syslog", "<$number>$syslog_stamp $syslog_host $syslog_tag: $wrapped_line"),
      named("syslog", "<$number>$syslog_stamp $syslog_tag: $wrapped_line"),
      named("journalctl", "$number $syslog_host $syslog_tag: $wrapped_line"),
      named("journalctl", "$word $number $word $word $syslog_host $syslog_tag: $wrapped_line"),
      named("kubectl logs --prefix", "[pod/$word] $wrapped_line"),
      named("compose", "$compose_service | $wrapped_line"),
  };
  return all;
}

std::span<const JsonFormat> json_formats() {
  static const std::vector<JsonFormat> all{
      {.name = "Caddy's JSON",
       .marks = {"request.uri", "request.remote_ip", "logger"},
       .keys = {{"ts", "any_time"},
                {"logger", "caddy_logger"},
                {"request.client_ip", "remote_addr"},
                {"request.remote_ip", "remote_addr"},
                {"request.remote_addr", "remote_addr"},
                {"request.method", "request_method"},
                {"request.host", "host"},
                {"request.uri", "request_uri"},
                {"user_id", "remote_user"}},
       .header_prefix = "request.headers.",
       .has_every_header = true},
      {.name = "Traefik's JSON",
       .marks = {"ClientAddr", "ClientHost", "RequestMethod"},
       .keys = {{"StartUTC", "any_time"},
                {"StartLocal", "any_time"},
                {"time", "any_time"},
                {"ClientHost", "remote_addr"},
                {"ClientAddr", "remote_addr"},
                {"RequestMethod", "request_method"},
                {"RequestHost", "host"},
                {"RequestPath", "request_uri"},
                {"ClientUsername", "remote_user"}},
       .header_prefix = "request_"},
      {.name = "Cloudflare's JSON",
       .marks = {"ClientIP", "EdgeStartTimestamp"},
       .keys = {{"EdgeStartTimestamp", "any_time"},
                {"EdgeEndTimestamp", "any_time"},
                {"ClientIP", "remote_addr"},
                {"ClientRequestMethod", "request_method"},
                {"ClientRequestHost", "host"},
                {"ClientRequestURI", "request_uri"},
                {"ClientRequestPath", "raw_path"},
                {"ClientRequestReferer", "http_referer"},
                {"ClientRequestUserAgent", "http_user_agent"}},
       .header_prefix = "RequestHeaders."},
      {.name = "Istio's or Envoy Gateway's JSON",
       .marks = {"downstream_remote_address"},
       .keys = {{"start_time", "any_time"},
                {"downstream_remote_address", "remote_addr"},
                {"method", "request_method"},
                {"authority", "host"},
                {"path", "request_uri"},
                {":authority", "host"},
                {"x-envoy-origin-path", "request_uri"},
                {"x-forwarded-for", "http_x_forwarded_for"},
                {"user-agent", "http_user_agent"},
                {"x_forwarded_for", "http_x_forwarded_for"},
                {"user_agent", "http_user_agent"}}},
      {.name = "nginx's JSON",
       .marks = {"remote_addr", "http_x_forwarded_for"},
       .keys = {{"msec", "any_time"},
                {"time_iso8601", "any_time"},
                {"time_local", "any_time"},
                {"time", "any_time"},
                {"timestamp", "any_time"},
                {"@timestamp", "any_time"},
                {"remote_addr", "remote_addr"},
                {"remote_user", "remote_user"},
                {"request", "request"},
                {"request_method", "request_method"},
                {"method", "request_method"},
                {"request_uri", "request_uri"},
                {"url", "request_uri"},
                {"uri", "raw_path"},
                {"request_path", "raw_path"},
                {"path", "raw_path"},
                {"args", "args"},
                {"query_string", "args"},
                {"request_query", "args"},
                {"http_host", "host"},
                {"host", "host"},
                {"vhost", "host"},
                {"server_name", "server_name"},
                {"x-forwarded-for", "http_x_forwarded_for"},
                {"x-forward-for", "http_x_forwarded_for"},
                {"x_forwarded_for", "http_x_forwarded_for"},
                {"user_agent", "http_user_agent"},
                {"referer", "http_referer"},
                {"http_referrer", "http_referer"}},
       .header_prefix = "http_"},
  };
  return all;
}

}  // namespace ratewell::replay
