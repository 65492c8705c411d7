#include "hoist/units.hpp"

#include <gtest/gtest.h>

#include <string>

#include "hoist/error.hpp"

namespace hoist {
namespace {

template <class Parse>
void expect_refused(Parse parse, const std::string& text, const std::string& cause) {
  try {
    parse(text);
    ADD_FAILURE() << "accepted " << text;
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_EQ(error.code(), ErrorCode::invalid_argument);
    EXPECT_NE(message.find('"' + text + '"'), std::string::npos) << message;
    EXPECT_NE(message.find(cause), std::string::npos) << message;
  }
}

TEST(Units, DecimalAndBinarySizesDiffer) {
  EXPECT_EQ(parse_size("4096"), 4096U);
  EXPECT_EQ(parse_size("7B"), 7U);
  EXPECT_EQ(parse_size("3KB"), 3'000U);
  EXPECT_EQ(parse_size("3K"), 3'072U);
  EXPECT_EQ(parse_size("256MiB"), 268'435'456U);
  EXPECT_EQ(parse_size("8GB"), 8'000'000'000U);
  EXPECT_EQ(parse_size("8G"), 8'589'934'592U);
  EXPECT_EQ(parse_size("2TB"), 2'000'000'000'000U);
  EXPECT_EQ(parse_size("2TiB"), 2'199'023'255'552U);
}

TEST(Units, CaseAndSpacesDoNotMatter) {
  for (const char* text : {"8 gb", " 8Gb\t", "8\u00a0GB", "+8GB", "08.000 GB"}) {
    EXPECT_EQ(parse_size(text), 8'000'000'000U) << text;
  }
}

TEST(Units, SizesAreExactWhereADoubleIsNot) {
  EXPECT_EQ(parse_size("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(parse_size("9007199254740993"), 9'007'199'254'740'993U);
  EXPECT_EQ(parse_size("4.35KB"), 4'350U);
  EXPECT_EQ(parse_size(".5GiB"), 536'870'912U);
  EXPECT_EQ(parse_size("0.1KiB"), 102U);
  EXPECT_EQ(parse_size("0.99999999999999999999999KB"), 999U);
}

TEST(Units, APercentageIsOfTheTotal) {
  EXPECT_EQ(parse_size("75%", 8 * gib), 6 * gib);
  EXPECT_EQ(parse_size("12.5 %", 1000), 125U);
  EXPECT_EQ(parse_size("100%", UINT64_MAX), UINT64_MAX);
  expect_refused([](const auto& text) { parse_size(text, gib); }, "100.5%", "more than 100%");
}

TEST(Units, WrongAndAmbiguousSizesAreRefusedWithTheCause) {
  const auto parse = [](const auto& text) { parse_size(text); };
  expect_refused(parse, "-1GB", "negative");
  expect_refused(parse, "1,5GB", "ambiguous");
  expect_refused(parse, "1.5", "needs a unit");
  expect_refused(parse, "50%", "no total");
  for (const char* text : {"18446744073709551616", "16777216TiB", "18446744073709551.616KB"}) {
    expect_refused(parse, text, "64 bits");
  }
  for (const char* text : {"", ".", "GB", "nan", "inf"}) expect_refused(parse, text, "256MiB");
  for (const char* text : {"8 gigs", "1e9", "0x10", "1 000", "1.2.3GB"}) {
    expect_refused(parse, text, "the units are");
  }
}

TEST(Units, ABandwidthIsASizeEachSecond) {
  EXPECT_EQ(parse_bandwidth("500MB/s"), 5e8);
  EXPECT_EQ(parse_bandwidth("1.5 gib/S"), 1'610'612'736.0);
  expect_refused(parse_bandwidth, "0MB/s", "zero");
  expect_refused(parse_bandwidth, "10Gbps", "500MB/s");
}

TEST(Units, ADurationNeedsAUnitUnlessItIsZero) {
  EXPECT_DOUBLE_EQ(parse_duration("1.5ms").count(), 0.0015);
  EXPECT_DOUBLE_EQ(parse_duration("20 US").count(), 0.00002);
  EXPECT_DOUBLE_EQ(parse_duration("5min").count(), 300);
  EXPECT_EQ(parse_duration("0").count(), 0);
  expect_refused(parse_duration, "30", "needs one of the units");
  expect_refused(parse_duration, "-1s", "negative");
  expect_refused(parse_duration, "999999999999s", "100 years");
}

TEST(Units, FormatsMoveToTheNextUnitBeforeRoundingReachesIt) {
  EXPECT_EQ(format_size(512), "512 B");
  EXPECT_EQ(format_size(27 * mib), "27.0 MiB");
  EXPECT_EQ(format_size(mib - 1), "1.0 MiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16.0 EiB");
  EXPECT_EQ(format_bandwidth(5e8), "500 MB/s");
  EXPECT_EQ(format_bandwidth(12.34e9), "12.3 GB/s");
  EXPECT_EQ(format_duration(Seconds(850e-6)), "850 us");
  EXPECT_EQ(format_duration(Seconds(0.9999)), "1.00 s");
  EXPECT_EQ(format_duration(Seconds(4000)), "4000 s");
  EXPECT_EQ(format_duration(Seconds(0)), "0 s");
}

}  // namespace
}  // namespace hoist
