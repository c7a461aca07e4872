#include "server/http/request_parser.hpp"

#include <string>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "support/scenario.hpp"

namespace ratewell::http {
namespace {

/// What the parser makes of a stream that arrives in pieces of `piece` bytes.
std::string transcript(std::string_view stream, const std::function<std::size_t()>& piece) {
  RequestParser parser;
  std::string seen;
  std::string buffer;
  while (!stream.empty()) {
    const std::string_view arrived = stream.substr(0, piece());
    stream.remove_prefix(arrived.size());
    buffer += arrived;
    std::string_view input = buffer;
    auto progress = parser.feed(input);
    for (; progress == RequestParser::Progress::complete; progress = parser.feed(input)) {
      seen += parser.request().target + "(" + parser.request().body + ")";
    }
    if (progress == RequestParser::Progress::malformed) {
      return seen + std::to_string(static_cast<int>(parser.refusal().status));
    }
    buffer = std::string(input);
  }
  return seen;
}

RC_GTEST_PROP(RequestParser, ReadsTheSameHoweverTheBytesAreSplit, ()) {
  const std::string stream =
      "POST /a HTTP/1.1\r\nHost: x\r\nContent-Length: 3\r\n\r\none\r\n"
      "GET /b HTTP/1.1\r\n\r\n"
      "POST /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nt\r\n2;x=y\r\nwo\r\n0\r\n\r\n"
      "POST /d HTTP/1.0\r\nContent-Length: 0\r\n\r\n";
  RC_ASSERT(transcript(stream, [] { return test::pick_magnitude(1, 100); }) ==
            "/a(one)/b()/c(two)/d()");
}

TEST(RequestParser, RefusesWhatIsTooLargeOrAmbiguous) {
  const std::string post = "POST / HTTP/1.1\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  std::string many_headers;
  for (int i = 0; i < 12'000; ++i) many_headers += "a: b\r\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {post + "Content-Length: 65537\r\n\r\n", "413"},
      {chunked + "10001\r\n", "413"},
      {chunked + "1;" + std::string(700'000, 'x'), "413"},
      {post + "X: " + std::string(66'000, 'x'), "431"},
      {post + many_headers + "\r\n", "431"},
      {"GET /" + std::string(66'000, 'x'), "431"},
      {post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "400"},
      {post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "400"},
      {post + "Transfer-Encoding: gzip\r\n\r\n", "400"},
      {"\x16\x03\x01 this is TLS\r\n\r\n", "400"},
  };
  for (const auto& [stream, status] : cases) {
    for (const std::size_t piece : {1000, 1'000'000}) {
      EXPECT_EQ(transcript(stream, [&] { return piece; }), status) << stream.substr(0, 80);
    }
  }
}

}  // namespace
}  // namespace ratewell::http
