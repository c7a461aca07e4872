#include <optional>
#include <string_view>

#include <gmock/gmock.h>

#include "store/redis/routing/slots.hpp"

namespace ratewell::test {
namespace {

redis::Reply reply_from(std::string_view bytes) {
  redis::ReplyReader reader;
  reader.feed(bytes);
  return reader.next().value_or(redis::Reply());
}

TEST(Replies, ANumberIsReadInAnyFormOrRefused) {
  for (const char* bytes :
       {":1798761600000000\r\n", "$16\r\n1798761600000000\r\n", "+1.7987616e15\r\n"})
    EXPECT_EQ(reply_from(bytes).whole_number(), 1'798'761'600'000'000) << bytes;
  for (const char* bytes : {"$-1\r\n", "+OK\r\n", "+1.5\r\n", "+1e300\r\n", "+nan\r\n", "-1\r\n"})
    EXPECT_EQ(reply_from(bytes).whole_number(), std::nullopt) << bytes;
}

TEST(Replies, ANodeWithNoKnownNameIsNotTheSender) {
  const HostPort sender{"sender", 1};
  EXPECT_EQ(redis::parse_redirect(reply_from("-MOVED 5 :7000\r\n"), sender),
            (HostPort{"sender", 7000}));
  EXPECT_EQ(redis::parse_redirect(reply_from("-MOVED 5 ?:7000\r\n"), sender), std::nullopt);
  const auto ranges = redis::parse_slot_ranges(
      reply_from(
          "*2\r\n*3\r\n:0\r\n:9\r\n*2\r\n+?\r\n:7000\r\n*3\r\n:10\r\n:19\r\n*2\r\n+b\r\n:7000\r\n"),
      sender);
  EXPECT_THAT(ranges, testing::Optional(
                          testing::ElementsAre(testing::Field(&redis::SlotRange::first, 10))));
}

}  // namespace

}  // namespace ratewell::test
