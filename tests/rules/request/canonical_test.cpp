#include "rules/request/canonical.hpp"

#include <locale>

#include <boost/nowide/convert.hpp>
#include <gtest/gtest.h>

namespace ratewell::test {
namespace {

// Format 1's digests are of values folded by the C library, so any difference is a fresh start.
TEST(FoldCase, AgreesWithTheCLibraryOnEveryLetterThatItKnows) {
  const std::locale unicode("C.UTF-8");
  for (wchar_t letter = '!'; letter <= 0x1FFFF; ++letter) {
    if (!std::isgraph(letter, unicode)) continue;
    const wchar_t folded = std::tolower(std::toupper(letter, unicode), unicode);
    EXPECT_EQ(fold_case(boost::nowide::narrow(&letter, 1)), boost::nowide::narrow(&folded, 1))
        << "U+" << std::hex << static_cast<int>(letter);
  }
}

}  // namespace
}  // namespace ratewell::test
