#include "cli/admin_client.hpp"

#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/asio.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <boost/json.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/environment.hpp"
#include "base/host_port.hpp"
#include "base/ip_address.hpp"
#include "base/text.hpp"
#include "rules/request/canonical.hpp"
#include "wire/json_fields.hpp"

namespace ratewell::cli {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;

using Socket = asio::generic::stream_protocol::socket;
using HttpCall = beast::http::request<beast::http::string_body>;
using HttpAnswer = beast::http::response<beast::http::string_body>;

constexpr std::chrono::seconds server_patience(15);

struct ServerUrl {
  HostPort address;
  bool uses_tls = false;
  std::string base_path{};
};

ServerUrl parse_server_url(std::string_view url) {
  std::string_view rest = url;
  const std::string scheme = lower_case(take_until(rest, ":"));
  if (scheme == "unix" && !rest.empty()) return {{std::filesystem::absolute(rest).string()}};
  if ((scheme == "http" || scheme == "https") && take_until(rest, "//").empty()) {
    const bool uses_tls = scheme == "https";
    const auto address = HostPort::parse(take_until(rest, "/"), uses_tls ? 443 : 80);
    if (rest.ends_with('/')) rest.remove_suffix(1);
    if (address && printable(rest) == rest)
      return {*address, uses_tls, rest.empty() ? "" : fmt::format("/{}", rest)};
  }
  throw ConfigError(fmt::format(
      "--url must be like http://127.0.0.1:8080 or unix:/run/ratewell.sock, not {}", quote(url)));
}

/// One request on a connection of its own. Each step may throw `boost::system::system_error`.
class Exchange {
 public:
  void connect(const HostPort& address) {
    std::vector<Socket::endpoint_type> endpoints;
    if (address.is_unix_socket()) {
      endpoints.emplace_back(asio::local::stream_protocol::endpoint(address.host));
    } else {
      for (const auto& entry :
           asio::ip::tcp::resolver(io_).resolve(address.host, std::to_string(address.port)))
        endpoints.emplace_back(entry.endpoint());
    }
    wait_for([&](auto done) { asio::async_connect(socket_, endpoints, done); });
  }

  HttpAnswer send(const HttpCall& call) { return send_on(socket_, call); }

  HttpAnswer send_securely(const HttpCall& call, const std::string& host, const TlsFiles& files) {
    asio::ssl::context context(asio::ssl::context::tls_client);
    files.ca.empty() ? context.set_default_verify_paths() : context.load_verify_file(files.ca);
    if (!files.certificate.empty()) {
      context.use_certificate_chain_file(files.certificate);
      context.use_private_key_file(files.certificate, asio::ssl::context::pem);
    }
    asio::ssl::stream<Socket&> stream(socket_, context);
    stream.set_verify_mode(asio::ssl::verify_peer);
    stream.set_verify_callback(asio::ssl::host_name_verification(host));
    if (!IpAddress::parse(host)) SSL_set_tlsext_host_name(stream.native_handle(), host.c_str());
    wait_for([&](auto done) { stream.async_handshake(asio::ssl::stream_base::client, done); });
    return send_on(stream, call);
  }

 private:
  template <class Stream>
  HttpAnswer send_on(Stream& stream, const HttpCall& call) {
    beast::flat_buffer buffer;
    HttpAnswer answer;
    wait_for([&](auto done) { beast::http::async_write(stream, call, done); });
    wait_for([&](auto done) { beast::http::async_read(stream, buffer, answer, done); });
    return answer;
  }

  template <class Start>
  void wait_for(const Start& start) {
    boost::system::error_code outcome;
    start([&](boost::system::error_code error, auto&&... /*results*/) { outcome = error; });
    io_.restart();
    io_.run_for(server_patience);
    if (!io_.stopped()) {
      socket_.close();
      io_.run();
      outcome = asio::error::timed_out;
    }
    if (outcome) throw boost::system::system_error(outcome);
  }

  asio::io_context io_;
  Socket socket_{io_};
};

boost::json::object body_of(const HttpAnswer& answer, std::string_view url) {
  auto parsed = parse_json(answer.body());
  auto* object = parsed ? parsed->if_object() : nullptr;
  if (object != nullptr && answer.result_int() == 200) return std::move(*object);
  const auto* detail = object != nullptr ? (*object)["detail"].if_string() : nullptr;
  if (detail != nullptr) throw ConfigError(readable(*detail));
  throw ConfigError(fmt::format("{} answered {}, and not as Ratewell does; is the URL right?",
                                quote(url), answer.result_int()));
}

}  // namespace

std::vector<FlagSpec> admin_flags_after(std::vector<FlagSpec> own) {
  own.insert(own.end(),
             {{"url", "URL", "The server (default http://127.0.0.1:8080), or unix:PATH"},
              {"url-ca", "FILE", "The authorities to trust for https (default: the system's)"},
              {"url-cert", "FILE", "A client certificate for https, with its key"}});
  return own;
}

AdminClient::AdminClient(const Flags& flags)
    : token_(trim(environment_variable("RATEWELL_ADMIN_TOKEN"))),
      tls_{.ca = flags.text("url-ca").value_or(""),
           .certificate = flags.text("url-cert").value_or("")} {
  if (token_.find_first_of("\r\n") != std::string::npos)
    throw ConfigError("RATEWELL_ADMIN_TOKEN must be one line");
  const std::string list = flags.text("url").value_or("http://127.0.0.1:8080");
  for (std::string_view rest = list; !rest.empty() || urls_.empty();)
    urls_.emplace_back(trim(take_until(rest, ",")));
}

boost::json::object AdminClient::call(std::string_view method, std::string_view target,
                                      const std::string& body) {
  std::vector<std::string> faults;
  for (const std::string& url : urls_) {
    const ServerUrl server = parse_server_url(url);
    HttpCall call(beast::http::string_to_verb(method), server.base_path + std::string(target), 11,
                  body);
    call.set("Host", server.address.is_unix_socket() ? "localhost" : server.address.text());
    call.set("Content-Type", "application/json");
    if (!token_.empty()) call.set("Authorization", "Bearer " + token_);
    call.prepare_payload();

    bool has_connected = false;
    try {
      Exchange exchange;
      exchange.connect(server.address);
      has_connected = true;
      return body_of(server.uses_tls ? exchange.send_securely(call, server.address.host, tls_)
                                     : exchange.send(call),
                     url);
    } catch (const boost::system::system_error& error) {
      faults.push_back(fmt::format("no answer from {}: {}", quote(url), error.code().message()));
      if (has_connected) break;
    }
  }
  throw ConfigError(fmt::format("{}; --url names the server", fmt::join(faults, "; ")));
}

}  // namespace ratewell::cli
