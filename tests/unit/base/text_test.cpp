#include "base/text.hpp"

#include <gtest/gtest.h>

namespace hoist {
namespace {

using namespace std::string_view_literals;

TEST(Text, PrintableKeepsEveryScript) {
  constexpr std::string_view text = "poids.é 重み {0} %s \\ 🙂";
  EXPECT_EQ(printable(text), text);
}

TEST(Text, PrintableEscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2J\n\0\x7f"sv), R"(a\x1b[2J\x0a\x00\x7f)");
  EXPECT_EQ(printable("\u009b"), R"(\xc2\x9b)");
  EXPECT_EQ(printable("\u2028"), R"(\xe2\x80\xa8)");
}

TEST(Text, PrintableEscapesWhatIsNotUtf8) {
  EXPECT_EQ(printable("\xff"), R"(\xff)");
  EXPECT_EQ(printable("\xe2\x82"), R"(\xe2\x82)");                  // cut short
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");                  // too long a form
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // a surrogate
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // past U+10FFFF
}

TEST(Text, NaturalOrderIsTotalAndComparesNumbersByValue) {
  const std::vector<std::string_view> names{"",
                                            "h",
                                            "h.01",
                                            "h.1",
                                            "h.1.a",
                                            "h.2",
                                            "h.2.9",
                                            "h.2.10",
                                            "h.10",
                                            "h.99999999999999999999998",
                                            "h.99999999999999999999999",
                                            "h.a",
                                            "é"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (std::size_t j = 0; j < names.size(); ++j) {
      EXPECT_EQ(natural_less(names[i], names[j]), i < j) << names[i] << " and " << names[j];
    }
  }
}

TEST(Text, ANumberCountsWholeWhereverNamesBeginToDiffer) {
  for (std::string start; start.size() < 20; start += 'x') {
    EXPECT_TRUE(natural_less(start + "1029.b", start + "10210.a")) << start;
    EXPECT_FALSE(natural_less(start + "1001", start + "102")) << start;
  }
}

TEST(Text, EveryEncodingDecodesAlike) {
  for (const std::string_view saved : {
           "a\né🙂"sv,
           "\xef\xbb\xbf"
           "a\r\né🙂"sv,
           "a\ré🙂"sv,
           "\xff\xfe"
           "a\0\r\0\n\0\xe9\0\x3d\xd8\x42\xde"sv,
           "\xfe\xff\0a\0\n\0\xe9\xd8\x3d\xde\x42"sv,
           "a\0\n\0\xe9\0\x3d\xd8\x42\xde"sv,
       }) {
    EXPECT_EQ(decode_text(saved), "a\né🙂") << printable(saved);
  }
}

TEST(Text, WhatCannotBeDecodedIsMarked) {
  EXPECT_EQ(decode_text("caf\xe9!"), "caf\ufffd!");
  EXPECT_EQ(decode_text("\xff\xfe\x3d\xd8!\0?"sv), "\ufffd!\ufffd");
}

}  // namespace
}  // namespace hoist
