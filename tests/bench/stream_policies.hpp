// The usual ways to run a model that does not fit, written against the public API.
#pragma once

#include <fmt/core.h>
#include <hoist/hoist.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <numeric>
#include <vector>

namespace hoist::bench {

struct StreamCase {
  std::vector<std::uint64_t> blocks;
  double held;     ///< the budget, as a share of the model
  double balance;  ///< the compute time, as a multiple of the link's
  double bandwidth;
  double bytes = std::accumulate(blocks.begin(), blocks.end(), 0.0);

  [[nodiscard]] std::uint64_t budget() const { return static_cast<std::uint64_t>(held * bytes); }
  [[nodiscard]] Seconds link() const { return Seconds((1 - held) * bytes / bandwidth); }
  [[nodiscard]] Seconds compute() const { return balance * link(); }
  [[nodiscard]] Seconds bound() const { return std::max(link(), compute()); }
  [[nodiscard]] Seconds compute_of(std::size_t block) const {
    return compute() * static_cast<double>(blocks[block]) / bytes;
  }
  [[nodiscard]] Config config() const {
    return Config().set("backends.sim.bandwidth", fmt::format("{:.0f}B/s", bandwidth));
  }
};

struct Policy {
  const char* name;
  bool keeps_first;   ///< as many of the first blocks as fit stay resident
  std::size_t ahead;  ///< a load starts this many blocks before its use
};

/// In a cycle LRU evicts each block before its next use, so it loads them all.
inline constexpr std::array policies{
    Policy{"load on use (LRU)", false, 0}, Policy{"stream all, one ahead", false, 1},
    Policy{"first resident, rest on use", true, 0}, Policy{"first resident, one ahead", true, 1}};

/// Its best pass. All is queued at once, from pinned memory, and the device only takes the time.
inline Seconds run_policy(const Policy& policy, const StreamCase& job) {
  const Runtime runtime(job.config().set("backends.sim.copy=false"));
  const Device device = runtime.device("sim");
  const std::uint64_t largest = std::ranges::max(job.blocks);
  const HostBuffer source = device.allocate_host(largest);
  const std::size_t slots = policy.ahead + 1;
  const Buffer room = device.allocate(slots * largest);

  std::size_t resident = 0;
  for (std::uint64_t taken = room.bytes(); policy.keeps_first; ++resident) {
    taken += job.blocks[resident];
    if (taken > job.budget()) break;
  }

  constexpr std::size_t passes = 3;
  const std::size_t count = job.blocks.size();
  std::vector<Operation> kernels;
  for (std::size_t step = 0; step < passes * count; ++step) {
    const std::uint64_t bytes = job.blocks[step % count];
    OperationOptions before_kernel;
    if (step > 0) before_kernel.after = {kernels.back()};
    if (step % count >= resident) {
      OperationOptions before_copy;
      if (step >= slots) before_copy.after = {kernels[step - slots]};
      before_kernel.after.push_back(runtime.copy(
          source.span().first(bytes), room.slice(step % slots * largest, bytes), before_copy));
    }
    kernels.push_back(runtime.submit(
        device,
        [time = job.compute_of(step % count)](const Stream& stream) { stream.occupy(time); },
        before_kernel));
  }

  Seconds best = Seconds::max();
  kernels[count - 1].wait();
  for (std::size_t pass = 1; pass < passes; ++pass) {
    const auto start = std::chrono::steady_clock::now();
    kernels[(pass + 1) * count - 1].wait();
    best = std::min<Seconds>(best, std::chrono::steady_clock::now() - start);
  }
  return best;
}

}  // namespace hoist::bench
