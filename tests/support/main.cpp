// The entry point of the test binaries. A test that hangs ends the run under its own name.
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <tuple>

namespace {

/// Several times what the slowest test takes under a sanitizer on a busy machine.
constexpr unsigned seconds_for_one_test = 300;

/// Uses an alarm, since a thread of its own would disturb the tests that fork or count threads.
class Watchdog : public testing::EmptyTestEventListener {
 public:
  Watchdog() { std::ignore = std::signal(SIGALRM, give_up); }

  void OnTestStart(const testing::TestInfo& test) override {
    verdict = std::string("[  FAILED  ] ") + test.test_suite_name() + '.' + test.name() +
              " has not ended after " + std::to_string(seconds_for_one_test) + " s\n";
    std::ignore = std::fflush(stdout);
    alarm(seconds_for_one_test);
  }
  void OnTestEnd(const testing::TestInfo& /*test*/) override { alarm(0); }

 private:
  static void give_up(int /*signal*/) {
    std::ignore = write(STDERR_FILENO, verdict.data(), verdict.size());
    _exit(1);
  }

  static inline std::string verdict;
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new Watchdog);  // the list owns it
  return RUN_ALL_TESTS();
}
