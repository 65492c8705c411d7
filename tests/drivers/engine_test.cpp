// The engine is linked in directly here, as the double of a vendor without an API.
#include "engine/engine.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "engine/control.h"

namespace hoist::drivers {

Profile profile() { return {"ENGINE_DOUBLE", {{"colour", "red|green"}}}; }

namespace {

class Engine : public testing::Test {
 protected:
  Engine() { double_reset(); }
  ~Engine() override {
    if (block != nullptr) release("free", Space::device, block);
    EXPECT_EQ(take_violations() + live_objects(), "");
  }

  void upload(Queue& queue) { queue.submit(*copy_command("upload", block, &in, sizeof in)); }
  void download(Queue& queue) { queue.submit(*copy_command("download", &out, block, sizeof in)); }

  void* block = allocate({}, 64);
  int in = 1;
  int out = 0;
};

using EngineDeathTest = Engine;

TEST_F(Engine, ACopyReadsItsSourceWhenItRuns) {
  Queue queue(0, Queue::Order::finish);
  apply_settings("hold=on");
  upload(queue);
  download(queue);
  EXPECT_TRUE(queue.busy());
  in = 2;
  apply_settings("hold=off");
  EXPECT_EQ(queue.drain(), Outcome::done);
  EXPECT_EQ(out, 2);
}

TEST_F(Engine, CommandsThatOnlyStartInOrderFinishInReverse) {
  Queue queue(0, Queue::Order::start);
  apply_settings("hold=on");
  upload(queue);
  download(queue);
  apply_settings("hold=off");
  EXPECT_EQ(queue.drain(), Outcome::done);
  EXPECT_NE(out, in);
  EXPECT_EQ(take_violations(), "download: nothing orders it after upload of the same memory\n");
}

TEST_F(Engine, ALostDeviceDropsItsWorkAndLeavesOthersAlone) {
  Queue queue(0, Queue::Order::finish);
  apply_settings("lose=0:1:700");
  upload(queue);
  download(queue);
  EXPECT_EQ(queue.drain(), Outcome::lost);
  EXPECT_EQ(out, 0);
  EXPECT_EQ(lost_code(0), 700);
  EXPECT_EQ(drain_device(1), Outcome::done);
}

TEST_F(Engine, ReleasingMemoryInUseIsAViolation) {
  Queue queue(0, Queue::Order::finish);
  apply_settings("hold=on");
  download(queue);
  release("free", Space::device, std::exchange(block, nullptr));
  apply_settings("hold=off");
  EXPECT_EQ(queue.drain(), Outcome::done);
  EXPECT_EQ(take_violations(), "free: device memory is released while queued work uses it\n");
}

TEST_F(Engine, ARangeOverTheEdgeIsAViolation) {
  EXPECT_FALSE(resolve("copy", static_cast<char*>(block) + 1, 64, false));
  EXPECT_EQ(take_violations(),
            "copy: 64 bytes at offset 1 run over the edge of 64 bytes of device memory\n");
}

TEST_F(Engine, FailsTheNthCall) {
  apply_settings("fail=f:2:0x11");
  EXPECT_EQ((std::array{enter("f"), enter("f"), enter("f")}), (std::array{0, 17, 0}));
  EXPECT_EQ(count("f"), 3);
}

TEST_F(Engine, RefusesAMisspeltSetting) {
  EXPECT_STREQ(double_set("colour=green,memory=1MiB"), nullptr);
  EXPECT_STREQ(double_set("color=green"), "there is no setting color");
  EXPECT_STREQ(double_set("colour=blue"), "colour is one of red|green");
  EXPECT_STREQ(double_set("memory=1MB"), "\"1MB\" is not a number");
}

TEST_F(EngineDeathTest, TheHostCannotTouchDeviceMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(*static_cast<volatile char*>(block) = 1, "");
}

TEST_F(EngineDeathTest, ALeakOrAViolationFailsTheProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((violation("f", "too late"), std::exit(0)), testing::ExitedWithCode(70),
              "f: too late\nleaked:\ndevice memory: 1");
}

}  // namespace
}  // namespace hoist::drivers
