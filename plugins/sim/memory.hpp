#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "hoist/plugin/backend.hpp"
#include "ledger.hpp"
#include "on_host/mapping.hpp"
#include "options.hpp"

namespace hoist::sim {

/// The memory of one device. Like a caching driver it holds freed blocks back, poisoned, until it
/// needs their room or is told to empty its cache.
class Heap {
 public:
  Heap(const Options& options, Ledger& ledger) : options_(options), ledger_(ledger) {}

  std::unique_ptr<plugin::Memory> allocate(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t free_bytes() const;
  void empty_cache();

  /// The address of `bytes` bytes at a place. Throws if they run past the end of its block.
  static std::byte* checked(hoist_place place, std::uint64_t bytes);

 private:
  struct Block {
    on_host::Mapping mapping;
    std::uint64_t bytes;
  };
  class Memory;

  /// What other processes leave, at this moment.
  [[nodiscard]] std::uint64_t capacity() const;
  void hold_back(Block block);
  void trim(std::uint64_t most);

  const Options& options_;
  Ledger& ledger_;
  mutable std::mutex mutex_;  // guards all below
  std::uint64_t live_bytes_ = 0;
  std::uint64_t held_bytes_ = 0;
  std::deque<Block> held_;  // oldest first
};

}  // namespace hoist::sim
