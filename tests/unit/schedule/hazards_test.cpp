#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "fixture.hpp"

namespace hoist::testing_support {
namespace {

TEST(Hazards, OnlyOverlappingUsesWithAWriterAreOrdered) {
  const Runtime runtime = make_runtime({"scheduler.manual=true"});
  const Buffer buffer = runtime.device("sim").allocate(300);
  const auto waits = [&](const OperationOptions& options) {
    return runtime.submit(do_nothing, options).state() == OperationState::waiting;
  };
  EXPECT_FALSE(waits({.writes = {buffer.slice(0, 100)}}));
  EXPECT_FALSE(waits({.reads = {buffer.slice(100, 100)}}));
  EXPECT_FALSE(waits({.reads = {buffer.slice(150, 100)}}));
  EXPECT_FALSE(waits({.reads = {buffer.slice(250, 50)}, .writes = {buffer.slice(250, 50)}}));
  EXPECT_FALSE(waits({.writes = {buffer.slice(50, 0)}}));
  EXPECT_TRUE(waits({.reads = {buffer.slice(99, 1)}}));
  EXPECT_TRUE(waits({.writes = {buffer.slice(0, 1)}}));
  EXPECT_TRUE(waits({.writes = {buffer.slice(249, 1)}}));
}

TEST(Hazards, MemoryThatTheHostCanAddressIsTheSameUnderBothNames) {
  const Runtime runtime = make_runtime({"scheduler.manual=true"});
  const Buffer buffer = runtime.device("cpu").allocate(8);
  runtime.submit(do_nothing, {.writes = {buffer}});
  EXPECT_EQ(runtime.submit(do_nothing, {.reads = {std::span(buffer.data<int>() + 1, 1)}}).state(),
            OperationState::waiting);
}

TEST(Hazards, AFailedWriterFailsItsReadersButNotTheNextWriter) {
  const Runtime runtime = make_runtime({"scheduler.manual=true"});
  const std::array<int, 1> cell{};
  runtime.submit(throw_mine, {.writes = {cell}});
  const Operation early = runtime.submit(do_nothing, {.reads = {cell}});
  while (runtime.step()) {
  }
  const Operation late = runtime.submit(do_nothing, {.reads = {cell}});
  runtime.submit(do_nothing, {.writes = {cell}}).wait();
  runtime.submit(do_nothing, {.reads = {cell}}).wait();
  EXPECT_THROW(early.wait(), std::domain_error);
  EXPECT_THROW(late.wait(), std::domain_error);
}

TEST(Hazards, AFailureThatWasSeenFailsNoLaterReader) {
  const Runtime runtime = make_runtime();
  const std::array<int, 1> cell{};
  EXPECT_THROW(runtime.submit(throw_mine, {.writes = {cell}}).wait(), std::domain_error);
  EXPECT_NO_THROW(runtime.submit(do_nothing, {.reads = {cell}}).wait());
}

TEST(Hazards, CancellingAWriterDoesNotLetTheNextOvertakeTheOneBefore) {
  const Runtime runtime = make_runtime({"host.threads=2"});
  const std::array<int, 1> cell{};
  Gate gate;
  hold_host(runtime, gate, {.writes = {cell}});
  const Operation second = runtime.submit(do_nothing, {.writes = {cell}});
  EXPECT_TRUE(second.cancel());
  EXPECT_EQ(second.state(), OperationState::cancelled);
  const Operation third = runtime.submit(do_nothing, {.writes = {cell}});
  EXPECT_EQ(third.state(), OperationState::waiting);
  gate.open();
  third.wait();
}

TEST(Hazards, AnOperationMayWaitForOthersThatItSubmitsOnItsOwnMemory) {
  const Runtime runtime = make_runtime({"host.threads=1"});
  const std::array<int, 1> cell{};
  Trail trail;
  Gate gate;
  hold_host(runtime, gate);
  runtime.submit(
      [&] {
        runtime.submit(trail.on_host('a'), {.priority = 0, .writes = {cell}});
        runtime.submit(trail.on_host('b'), {.reads = {cell}}).wait();
      },
      {.writes = {cell}});
  const Operation last = runtime.submit(trail.on_host('c'), {.writes = {cell}});
  gate.open();
  last.wait();
  EXPECT_EQ(trail.letters(), "abc");
}

using Cells = std::span<std::uint64_t>;

void mix(Cells from, Cells to, std::uint64_t salt) {
  const std::uint64_t sum = std::accumulate(from.begin(), from.end(), salt);
  for (std::uint64_t& cell : to) cell = cell * 31 + sum;
}

TEST(RandomGraphs, WithExplicitDependenciesComputeWhatALoopDoes) {
  constexpr std::size_t count = 150;
  for (unsigned seed = 0; seed < 4; ++seed) {
    const Runtime runtime = make_runtime({"backends.sim.devices=2", "backends.sim.jitter=100us",
                                          "backends.sim.seed=" + std::to_string(seed)});
    const std::vector devices{runtime.device("sim:0"), runtime.device("sim:1"),
                              runtime.device("cpu")};
    std::mt19937 random(seed);
    std::vector<std::uint64_t> expected(count, 1);
    std::vector<std::uint64_t> actual(count, 1);
    std::vector<Operation> operations{runtime.barrier({})};
    for (std::size_t i = 1; i < count; ++i) {
      const std::size_t left = random() % i;
      const std::size_t right = i - 1 - random() % std::min<std::size_t>(i, 4);
      expected[i] = expected[left] * 31 + expected[right] + i;
      const auto work = [=, &actual] { actual[i] = actual[left] * 31 + actual[right] + i; };
      OperationOptions options{static_cast<std::uint8_t>(random()),
                               {operations[left], operations[right]}};
      if (random() % 4 == 0) options.after = {runtime.barrier(options.after)};
      const std::size_t target = random() % 4;
      operations.push_back(
          target == 3
              ? runtime.submit(work, options)
              : runtime.submit(devices[target], [=](const Stream& on) { on.run(work); }, options));
    }
    runtime.barrier(operations).wait();
    EXPECT_EQ(actual, expected) << "seed " << seed;
  }
}

/// Cells on two jittered devices and the host, beside a model of them that is updated in order.
class Sandbox {
 public:
  Sandbox(unsigned seed, const std::string& setting)
      : random_(seed),
        runtime_(make_runtime({"backends.sim.devices=2", "backends.sim.jitter=100us",
                               "backends.sim.seed=" + std::to_string(seed), setting})),
        devices_{runtime_.device("sim:0"), runtime_.device("sim:1"), runtime_.device("cpu")} {
    for (std::size_t place = 0; place < places; ++place) {
      buffers_.at(place) = devices_.at(place).allocate(sizeof model_[0]);
      runtime_.copy(std::as_bytes(std::span(model_.at(place))), buffers_.at(place)).wait();
    }
  }

  void submit_something() {
    const std::size_t length = 1 + random_() % 6;
    const Range from = pick(random_() % places, length);
    const Range to = pick(random_() % places, length);
    const std::uint64_t salt = random_();
    const OperationOptions options{.priority = static_cast<std::uint8_t>(random_()),
                                   .reads = {from.buffer, to.buffer},
                                   .writes = {to.buffer}};
    const auto kernel = [=](const Buffer& in, const Buffer& out) {
      return [=] {
        mix({in.data<std::uint64_t>(), length}, {out.data<std::uint64_t>(), length}, salt);
      };
    };

    if (from.place == to.place && to.place == 2 && random_() % 2 == 0) {
      runtime_.submit(kernel(from.buffer, to.buffer), options);
    } else if (from.place == to.place) {
      runtime_.submit(
          devices_.at(to.place),
          [run = kernel(from.buffer, to.buffer)](const Stream& on) { on.run(run); }, options);
    } else if (random_() % 2 == 0) {
      runtime_.submit(
          "sim",
          [=](const Device&, const Stream& on, const LocalBuffers& local) {
            on.run(kernel(local.reads[0], local.writes[0]));
          },
          options);
    } else {
      runtime_.copy(from.buffer, to.buffer, options);
      std::ranges::copy(from.cells, to.cells.begin());
      return;
    }
    mix(from.cells, to.cells, salt);
  }

  /// A writer that never runs must leave the order of the others as it was.
  void submit_and_cancel() {
    const Range to = pick(random_() % places, 4);
    Gate gate;
    const Operation never = runtime_.submit(gate.waiter());
    EXPECT_TRUE(runtime_.submit(throw_mine, {.after = {never}, .writes = {to.buffer}}).cancel());
  }

  [[nodiscard]] bool matches() const {
    bool same = true;
    for (std::size_t place = 0; place < places; ++place) {
      const Buffer& buffer = buffers_.at(place);
      same &= std::ranges::equal(read_back(runtime_, buffer, {.reads = {buffer}}),
                                 std::as_bytes(std::span(model_.at(place))));
    }
    return same;
  }

 private:
  static constexpr std::size_t places = 3;
  static constexpr std::size_t cells = 24;

  struct Range {
    std::size_t place;
    Buffer buffer;
    Cells cells;
  };

  Range pick(std::size_t place, std::size_t length) {
    const std::size_t first = random_() % (cells - length + 1);
    return {place, buffers_.at(place).slice(8 * first, 8 * length),
            Cells(model_.at(place)).subspan(first, length)};
  }

  std::mt19937 random_;
  Runtime runtime_;
  std::array<Device, places> devices_;
  std::array<Buffer, places> buffers_;
  std::array<std::array<std::uint64_t, cells>, places> model_{};
};

TEST(RandomGraphs, WithInferredDependenciesComputeWhatALoopDoes) {
  unsigned seed = 0;
  for (const char* setting : {"scheduler.depth=2", "scheduler.depth=1", "scheduler.depth=8",
                              "scheduler.ageing=1ms", "scheduler.queue_limit=3", "host.threads=1",
                              "scheduler.manual=true", "devices.sim.streams=1"}) {
    Sandbox sandbox(++seed, setting);
    for (int i = 1; i <= 100; ++i) {
      sandbox.submit_something();
      if (i % 10 == 0) sandbox.submit_and_cancel();
    }
    EXPECT_TRUE(sandbox.matches()) << "seed " << seed << ", " << setting;
  }
}

TEST(Hazards, ANestedUseWaitsForWritersOfWhatTheOuterDidNotDeclare) {
  for (const std::size_t written : {0, 8}) {
    const Runtime runtime = make_runtime({"scheduler.manual=true"});
    const Buffer buffer = runtime.device("sim").allocate(12);
    Trail trail;
    runtime.submit(trail.on_host('w'), {.priority = 1, .writes = {buffer.slice(written, 4)}});
    const auto outer = [&] {
      const Operation inner = runtime.submit(trail.on_host('r'), {.reads = {buffer}});
      EXPECT_EQ(inner.state(), OperationState::waiting);
      inner.wait();
    };
    runtime.submit(outer, {.writes = {buffer.slice(4, 4)}}).wait();
    EXPECT_EQ(trail.letters(), "wr");
  }
}

}  // namespace
}  // namespace hoist::testing_support
