#include "base/log.hpp"

#include <gtest/gtest.h>

#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/courier.hpp"

namespace hoist {

using testing::internal::CaptureStderr;
using testing::internal::GetCapturedStderr;
using Lines = std::vector<std::string>;

TEST(Log, WritesOnlyWhatReachesItsThreshold) {
  const Log log(LogLevel::warning);
  CaptureStderr();
  log(LogLevel::info, "quiet");
  log(LogLevel::warning, "{} left", "{3}");
  Log(log).set_level(LogLevel::info);
  log(LogLevel::info, "heard");
  EXPECT_EQ(GetCapturedStderr(), "hoist: warning: {3} left\nhoist: info: heard\n");
}

TEST(Log, ASinkGetsWholeLinesInOrderUntilItIsClosed) {
  const auto lines = std::make_shared<Lines>();
  const Log log(LogLevel::info,
                [lines](LogLevel, std::string_view text) { lines->emplace_back(text); });
  CaptureStderr();
  log(LogLevel::info, "one\n\xff");
  log(LogLevel::error, "two");
  log.close();
  log(LogLevel::error, "late");
  EXPECT_EQ(GetCapturedStderr(), "hoist: error: late\n");
  EXPECT_EQ(*lines, (Lines{"one\\x0a\\xff", "two"}));
  EXPECT_EQ(lines.use_count(), 1);
}

TEST(Log, WhatASinkThrowsAtOrCausesGoesToStandardError) {
  std::optional<Log> log;
  log.emplace(LogLevel::info, [&](LogLevel, std::string_view text) {
    if (text == "standard") throw std::runtime_error("no");
    if (text == "odd") throw 7;  // NOLINT(hicpp-exception-baseclass)
    log->write(LogLevel::info, "echo");
    log->flush();
  });
  CaptureStderr();
  for (const char* text : {"standard", "odd", "fine"}) log->write(LogLevel::info, text);
  log->flush();
  EXPECT_EQ(GetCapturedStderr(), "hoist: info: standard\nhoist: info: odd\nhoist: info: echo\n");
}

TEST(Log, ASinkThatIsStuckBlocksNobodyAndIsToldWhatItMissed) {
  std::promise<void> entered;
  std::promise<void> freed;
  Lines lines;
  const Log log(LogLevel::info, [&](LogLevel, std::string_view text) {
    if (lines.emplace_back(text) != "first") return;
    entered.set_value();
    freed.get_future().wait();
  });
  log(LogLevel::info, "first");
  entered.get_future().wait();
  for (std::size_t i = 0; i < Courier::capacity + 5; ++i) log(LogLevel::info, "{}", i);
  freed.set_value();
  log.flush();
  EXPECT_EQ(log.dropped(), 5);
  ASSERT_EQ(lines.size(), Courier::capacity + 2);
  EXPECT_EQ(lines.back(), "the log sink is too slow; messages dropped: 5");
}

}  // namespace hoist
