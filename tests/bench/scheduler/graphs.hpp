// The graphs of empty operations that every scheduler is given.
#pragma once

#include <hoist/units.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace hoist::bench {

enum class Pattern : std::uint8_t {
  independent,  ///< with mixed priorities
  chain,
  wavefront,  ///< a grid, where each cell follows the one above and the one to the left
};

inline constexpr std::size_t wavefront_width = 500;

/// Spreads evenly over 0 to 255, in no order.
constexpr std::uint8_t priority_of(std::size_t operation) {
  return static_cast<std::uint8_t>(operation * 0x9E3779B97F4A7C15U >> 56);
}

/// Calls `follow` with each operation that this one depends on.
void for_each_leader(Pattern pattern, std::size_t operation, const auto& follow) {
  if (pattern == Pattern::chain && operation > 0) follow(operation - 1);
  if (pattern != Pattern::wavefront) return;
  if (operation % wavefront_width > 0) follow(operation - 1);
  if (operation >= wavefront_width) follow(operation - wavefront_width);
}

Seconds time_of(const auto& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::steady_clock::now() - start;
}

// The peers, with their default threads. They are timed from the first submission until the last
// operation has run, and free their graphs off the clock.

/// StarPU, running with one of its scheduling policies.
class StarPu {
 public:
  explicit StarPu(const std::string& policy);
  StarPu(const StarPu&) = delete;
  StarPu& operator=(const StarPu&) = delete;
  ~StarPu();

  [[nodiscard]] Seconds run(Pattern pattern, std::size_t count) const;

 private:
  int lowest_priority_;
  int highest_priority_;
};

/// oneTBB's flow graph, with a node for each operation.
Seconds run_flow_graph(Pattern pattern, std::size_t count);
/// Independent operations another way: as messages to one node for each priority.
Seconds run_flow_messages(std::size_t count);

}  // namespace hoist::bench
