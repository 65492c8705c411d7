// What a cached buffer costs beside glibc's malloc, and how much a random trace reserves.
#include <hoist/hoist.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <random>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "row.hpp"

namespace hoist::bench {
namespace {

constexpr std::size_t turns = 15;
constexpr std::size_t pairs_in_turn = 100'000;

constexpr unsigned traces = 20;
constexpr std::size_t trace_length = 100'000;
constexpr std::size_t live_blocks = 200;

using Allocation = std::unique_ptr<void, void (*)(void*)>;

Allocation from_malloc(std::uint64_t bytes) {
  void* volatile block = std::malloc(bytes);  // so that the compiler keeps the call
  if (block == nullptr) throw std::bad_alloc();
  return {block, std::free};
}

template <class Body>
Seconds time_each(std::size_t count, const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t index = 0; index < count; ++index) body(index);
  return Seconds(std::chrono::steady_clock::now() - start) / count;
}

Seconds median(std::vector<Seconds> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// Allocates `bytes` in place of the block in `slot`, which is freed first.
struct Step {
  std::size_t slot;
  std::uint64_t bytes;
};

std::vector<Step> make_trace(unsigned seed, std::size_t length) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> exponent(10, 26);
  std::vector<Step> trace(length);
  for (std::size_t index = 0; index < length; ++index) {
    trace[index].slot = index < live_blocks ? index : random() % live_blocks;
    trace[index].bytes = static_cast<std::uint64_t>(std::exp2(exponent(random)));
  }
  return trace;
}

std::uint64_t peak_in_use(const std::vector<Step>& trace) {
  std::vector<std::uint64_t> live(live_blocks);
  std::uint64_t in_use = 0;
  std::uint64_t peak = 0;
  for (const auto& [slot, bytes] : trace) {
    in_use += bytes - std::exchange(live[slot], bytes);
    peak = std::max(peak, in_use);
  }
  return peak;
}

template <class Handle, class Allocate>
Seconds replay(const std::vector<Step>& trace, std::vector<Handle>& live,
               const Allocate& allocate) {
  return time_each(trace.size(), [&](std::size_t index) {
    const auto& [slot, bytes] = trace[index];
    std::ignore = Handle(std::move(live[slot]));
    live[slot] = allocate(bytes);
  });
}

std::vector<Allocation> empty_slots() {
  std::vector<Allocation> slots;
  slots.reserve(live_blocks);
  while (slots.size() < live_blocks) slots.emplace_back(nullptr, std::free);
  return slots;
}

/// The two take turns, so that both see the same machine.
template <class Ours, class Theirs>
void compare(const std::string& name, const Ours& ours, const Theirs& theirs) {
  std::vector<Seconds> our_times(turns);
  std::vector<Seconds> their_times(turns);
  for (std::size_t turn = 0; turn < turns; ++turn) {
    our_times[turn] = time_each(pairs_in_turn, [&](std::size_t) { ours(); });
    their_times[turn] = time_each(pairs_in_turn, [&](std::size_t) { theirs(); });
  }
  print({name, median(our_times), median(their_times), "glibc, 4 KiB", "the target is 3 x",
         nanoseconds});
}

void compare_pairs() {
  const Runtime runtime{Config()};
  const Device device = runtime.device("cpu");
  const Stream stream = device.stream();
  const auto ours = [&] { return device.allocate(mib); };
  const auto theirs = [] { return from_malloc(4 * kib); };
  compare("allocate and free 1 MiB", ours, theirs);
  compare("the same for a stream", [&] { return device.allocate(mib, stream); }, theirs);

  // Here blocks are split and merged, and not just handed back.
  std::vector<Buffer> live(live_blocks);
  replay(make_trace(0, 10 * live_blocks), live,
         [&](std::uint64_t bytes) { return device.allocate(bytes / 16); });
  compare(
      "two at a time, among 200 live blocks", [&] { return std::pair(ours(), ours()); },
      [&] { return std::pair(theirs(), theirs()); });
}

void compare_traces(bool for_stream) {
  std::vector<Seconds> times;
  std::vector<double> ratios;
  std::vector<std::uint64_t> calls;
  for (unsigned seed = 0; seed < traces; ++seed) {
    // This device's memory is never touched, so the machine need not have 2 GiB to spare.
    const Runtime runtime(Config().set("backends.sim.copy=false"));
    const Device device = runtime.device("sim");
    const Stream stream = device.stream();
    const std::vector<Step> trace = make_trace(seed, trace_length);
    std::vector<Buffer> live(live_blocks);
    times.push_back(replay(trace, live, [&](std::uint64_t bytes) {
      return for_stream ? device.allocate(bytes, stream) : device.allocate(bytes);
    }));
    const MemoryStats stats = device.memory();
    ratios.push_back(static_cast<double>(stats.peak_bytes) /
                     static_cast<double>(peak_in_use(trace)));
    calls.push_back(stats.driver_allocations);
  }
  std::ranges::sort(ratios);
  std::ranges::sort(calls);

  std::vector<Allocation> live = empty_slots();
  print({for_stream ? "the same for a stream (simulated)" : "a step of a random trace (simulated)",
         median(times), replay(make_trace(0, trace_length), live, from_malloc), "glibc, same sizes",
         fmt::format("median and worst of {} traces: {:.3f} and {:.3f} x the peak in use reserved "
                     "(target 1.25), {} and {} driver allocations (under 200)",
                     traces, ratios[traces / 2], ratios.back(), calls[traces / 2], calls.back()),
         nanoseconds});
}

}  // namespace

void run_suite() {
  compare_pairs();
  compare_traces(false);
  compare_traces(true);
}

}  // namespace hoist::bench
