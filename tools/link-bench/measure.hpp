// The same work timed twice: straight on a plugin's hooks, and through the public API.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "hoist/conformance.hpp"
#include "hoist/units.hpp"

namespace hoist::link_bench {

/// What keeps a device busy for one layer: `occupy`, or else launches of the suite's kernel.
struct Compute {
  Seconds occupy{};
  unsigned launches = 0;
  std::uint32_t format = 0;
  std::string_view image;

  static constexpr std::uint32_t group_size = 64;
  static constexpr std::uint32_t groups = 4096;
  static constexpr std::uint32_t items = groups * group_size;
  static constexpr std::uint64_t bytes = std::uint64_t{items} * sizeof(std::uint32_t);

  [[nodiscard]] bool exists() const { return occupy > Seconds::zero() || launches > 0; }
};

/// A pass over a model of equal layers, half of which do not fit the budget.
struct Workload {
  std::string checkpoint;
  std::uint64_t layers = 0;
  std::uint64_t layer_bytes = 0;

  [[nodiscard]] std::uint64_t half() const { return layers / 2 * layer_bytes; }
};

struct Times {
  Seconds upload{};    ///< of half the model
  Seconds download{};  ///< likewise
  Seconds pass{};      ///< without compute
  Seconds compute{};   ///< a pass's, without copies
  Seconds together{};  ///< a pass with its compute
};

/// Also chooses `compute`, so that it takes about as long as the copies.
Times measure_bare(const conformance::Target& target, const Workload& work, Compute& compute);
Times measure_hoist(const std::string& device_id, const Workload& work, const Compute& compute);

/// The best of five runs after one to warm up, or of as many as start within a second.
inline Seconds best_time(const std::function<void()>& run) {
  using Clock = std::chrono::steady_clock;
  run();
  Seconds best = Seconds::max();
  Seconds spent{};
  for (int round = 0; round < 5 && spent < Seconds(1); ++round) {
    const auto start = Clock::now();
    run();
    const Seconds time = Clock::now() - start;
    best = std::min(best, time);
    spent += time;
  }
  return best;
}

}  // namespace hoist::link_bench
