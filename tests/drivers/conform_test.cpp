// hoist-conform, and through it the suite's power to find faults.
#include <gmock/gmock.h>

#include <string>

#include "drivers/command.hpp"
#include "drivers/suite.hpp"

namespace hoist::drivers {
namespace {

using testing::HasSubstr;

CommandResult conform(const std::string& plugin, const std::string& arguments,
                      const std::string& fault = "") {
  // A spoilt plugin leaks, which is not what is being tested.
  return run_command("ASAN_OPTIONS=detect_leaks=0 FAULT=" + fault + " " +
                     in_quotes(CONFORM_PROGRAM) + " " + in_quotes(plugin) + " " + arguments);
}

TEST(Conform, CatchesEachFaultByItsRule) {
  struct Row {
    const char* fault;
    const char* arguments;
    const char* verdict;
  };
  for (const Row& row : {
           Row{"lacks_a_hook", "", "[start] hoist_plugin has a null hook"},
           Row{"chatters", "--case start_prints", "[start] the plugin printed: closing"},
           Row{"ignores_struct_size", "--case growth_keeps", "[growth] device_describe"},
           Row{"fails_mutely", "--case allocate_refuses", "[errors] memory_allocate"},
           Row{"never_frees", "--case cache_or_free", "[cache] memory that was freed"},
           Row{"leaks_a_file", "--case start_after", "[start] each instance leaves a file open"},
           Row{"downloads_out_of_turn", "--case order_holds --option bandwidth=10MB/s",
               "[order] slices passed through"},
           Row{"repeats_ticks", "--case mark_gives", "[mark] a tick is not greater"},
           Row{"never_waits", "--case wait_lasts", "[wait] stream_wait returned"},
           Row{"follows_nobody", "--case follow_does_not", "[follow] the follower ran ahead"},
           Row{"rounds_offsets", "--case copy_takes", "[copy] odd pieces of copy_on_device"},
           Row{"crashes", "--case query", "[query] it crashed: Killed"},
           Row{"exits", "--case query", "[query] it called exit"},
           Row{"hangs", "--case query --timeout 1", "it hung"},
       }) {
    const auto [status, output] = conform(
        FAULTY_PLUGIN_FILE, std::string("--option memory=64MiB ") + row.arguments, row.fault);
    EXPECT_EQ(status, 1) << row.fault;
    EXPECT_THAT(output, HasSubstr(row.verdict)) << row.fault;
  }
}

TEST(Conform, GoesOnAfterACrashAndReportsEveryDeviceAsJson) {
  const auto [status, output] =
      conform(FAULTY_PLUGIN_FILE, "--json --option devices=2 --case query", "crashes");
  EXPECT_EQ(status, 1);
  EXPECT_THAT(output, HasSubstr("\"passed\": 0,\n  \"failed\": 2,\n  \"skipped\": 0,"));
  EXPECT_THAT(output, HasSubstr(R"("name": "query_is_at_most_the_total",
      "device": 1,
      "status": "failed",
      "rule": "query",
      "reason": "it crashed: Killed")"));
}

TEST(Conform, PassesASoundPluginAndExplainsSkips) {
  const auto [status, output] = conform(plugin_file("sim"), "--case p");
  EXPECT_EQ(status, 0);
  EXPECT_THAT(output, HasSubstr("pin_serves_the_whole_domain: there is only one device\n"));
  EXPECT_THAT(output, testing::EndsWith("3 passed, 0 failed, 2 skipped\n"));
}

TEST(Conform, RefusesBadUsageWithTheCause) {
  const std::string sim = plugin_file("sim");
  for (const auto& [result, cause] :
       {std::pair{conform("/absent/libhoist-x.so", "2>&1"), "libhoist-x.so: cannot open"},
        std::pair{conform(sim, "--option memory=lots 2>&1"), "memory: "},
        std::pair{conform(sim, "--option memory 2>&1"), "KEY=VALUE"},
        std::pair{conform(sim, "--case zzz 2>&1"), "no case begins with"},
        std::pair{conform(sim, "--device 1 2>&1"), "must be below 1"}}) {
    EXPECT_EQ(result.status, 2) << cause;
    EXPECT_THAT(result.output, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace hoist::drivers
