// Random traces of allocations, from fixed seeds.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <thread>

#include "support/rig.hpp"

namespace hoist::testing_support {
namespace {

constexpr std::uint64_t trace_budget = 24 * mib;

/// Allocates and frees at random. Each block is stamped when it is new and checked just before it
/// is freed, in its stream's order, so a block that is reused too early has the wrong stamp.
class Tracer {
 public:
  Tracer(const Device& device, unsigned seed)
      : device_(device), streams_{device.stream(), device.create_stream()}, random_(seed) {}

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      const auto choice = random_() % 100;
      if (choice < 1) {
        device_.empty_cache();
      } else if (choice < 3) {
        streams_[choice - 1].synchronize();
      } else if (choice < 55) {
        allocate();
      } else {
        free_one();
      }
      ASSERT_LE(device_.memory().reserved_bytes, trace_budget);
    }
    while (!live_.empty()) free_one();
    for (const Stream& stream : streams_) stream.synchronize();
    EXPECT_EQ(wrong_stamps_, 0);
  }

  [[nodiscard]] int refusals() const { return refusals_; }

 private:
  struct Live {
    Buffer buffer;
    const Stream* stream;  // null if the host uses it
    std::uint32_t stamp;
  };

  void allocate() {
    const auto bytes =
        static_cast<std::uint64_t>(std::exp2(std::uniform_real_distribution(2.0, 23.5)(random_)));
    const auto user = random_() % 3;
    Live block{{}, user < 2 ? &streams_[user] : nullptr, static_cast<std::uint32_t>(random_())};
    try {
      block.buffer =
          block.stream ? device_.allocate(bytes, *block.stream) : device_.allocate(bytes);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::out_of_memory);
      ++refusals_;
      return;
    }

    auto* const first = block.buffer.data<std::byte>();
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(first) % device_.info().alignment, 0);
    const auto next = live_.lower_bound(first);
    EXPECT_TRUE(next == live_.end() || first + bytes <= next->first);
    if (next != live_.begin()) {
      EXPECT_LE(std::prev(next)->first + std::prev(next)->second.buffer.bytes(), first);
    }
    visit(block, [stamp = block.stamp](std::uint32_t& word) { word = stamp; });
    live_.emplace(first, std::move(block));
  }

  void free_one() {
    if (live_.empty()) return;
    const auto chosen = std::next(live_.begin(), static_cast<int>(random_() % live_.size()));
    visit(chosen->second, [this, stamp = chosen->second.stamp](std::uint32_t& word) {
      if (std::exchange(word, 0) != stamp) ++wrong_stamps_;
    });
    live_.erase(chosen);
  }

  /// The first word, and every one at a multiple of 64 KiB, where any block that overlaps looks.
  template <class Action>
  static void visit(const Live& block, const Action& action) {
    const auto first = reinterpret_cast<std::uintptr_t>(block.buffer.data());
    const auto work = [action, first, end = first + block.buffer.bytes()] {
      for (auto at = first; at + 4 <= end; at = (at | (64 * kib - 1)) + 1) {
        action(*reinterpret_cast<std::uint32_t*>(at));
      }
    };
    if (block.stream != nullptr) return block.stream->run(work);
    work();
  }

  Device device_;
  std::vector<Stream> streams_;
  std::mt19937 random_;
  std::map<std::byte*, Live> live_;
  std::atomic<int> wrong_stamps_ = 0;
  int refusals_ = 0;
};

Runtime jittered_runtime(unsigned seed) {
  return make_runtime({"devices.sim.memory=" + std::to_string(trace_budget),
                       "backends.sim.poison=false", "backends.sim.jitter=60us",
                       "backends.sim.seed=" + std::to_string(seed)});
}

void expect_all_returned(const Device& device) {
  EXPECT_EQ(device.memory().active_bytes, 0);
  EXPECT_LE(device.memory().peak_bytes, trace_budget);
  device.empty_cache();
  EXPECT_EQ(device.memory().reserved_bytes, 0);
}

TEST(Traces, NeverOverlapLiveBlocksOrExceedTheBudget) {
  int refusals = 0;
  for (unsigned seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    const Runtime runtime = jittered_runtime(seed);
    Tracer tracer(runtime.device("sim"), seed);
    tracer.run(1000);
    refusals += tracer.refusals();
    expect_all_returned(runtime.device("sim"));
  }
  EXPECT_GT(refusals, 0) << "the traces should reach the budget";
}

TEST(Traces, MayRunOnSeveralThreadsAtOnce) {
  const Runtime runtime = jittered_runtime(0);
  const Device sim = runtime.device("sim");
  {
    std::vector<std::jthread> threads(3);
    unsigned seed = 100;
    for (auto& thread : threads)
      thread = std::jthread([&, own = ++seed] { Tracer(sim, own).run(600); });
  }
  expect_all_returned(sim);
}

}  // namespace
}  // namespace hoist::testing_support
