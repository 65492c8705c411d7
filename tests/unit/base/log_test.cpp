#include "base/log.hpp"

#include <gtest/gtest.h>

namespace hoist {

TEST(Log, WritesOnlyWhatReachesItsThreshold) {
  const Log log(LogLevel::warning);
  testing::internal::CaptureStderr();
  log(LogLevel::info, "quiet");
  log(LogLevel::warning, "{} left", "{3}");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "hoist: warning: {3} left\n");
}

}  // namespace hoist
