#include "memory.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>
#include <utility>

#include "hardware.hpp"
#include "hoist/plugin/error.hpp"

namespace hoist::sim {
namespace {

/// Held blocks cost real RAM, however large the device claims to be.
constexpr std::uint64_t most_held_bytes = std::uint64_t{256} << 20;
constexpr std::size_t most_held_blocks = 4096;

}  // namespace

class Heap::Memory final : public plugin::Memory {
 public:
  Memory(Heap& heap, Block block) : heap_(heap), block_(std::move(block)) {}
  ~Memory() override { heap_.hold_back(std::move(block_)); }

  [[nodiscard]] hoist_native native() const noexcept override {
    return {HOIST_NATIVE_HOST_POINTER, block_.mapping.data()};
  }
  [[nodiscard]] std::uint64_t bytes() const noexcept { return block_.bytes; }

 private:
  Heap& heap_;
  Block block_;
  Ledger::Entry entry_{heap_.ledger_.blocks};
};

std::uint64_t Heap::capacity() const {
  std::uint64_t taken = 0;
  if (!options_.taken_file.empty()) std::ifstream(options_.taken_file) >> taken;
  return options_.memory - std::min(taken, options_.memory);
}

std::unique_ptr<plugin::Memory> Heap::allocate(std::uint64_t bytes) {
  const std::uint64_t ours = capacity();
  std::unique_lock lock(mutex_);
  const std::uint64_t room = ours - std::min(ours, live_bytes_);
  if (bytes > std::min(room, options_.max_allocation)) {
    throw plugin::Error(HOIST_OUT_OF_MEMORY, "cannot allocate " + std::to_string(bytes) +
                                                 " bytes: " + std::to_string(room) +
                                                 " are free, and one block has at most " +
                                                 std::to_string(options_.max_allocation));
  }
  trim(room - bytes);
  Block block{on_host::Mapping(bytes, options_.copy ? 0 : MAP_NORESERVE), bytes};
  live_bytes_ += bytes;
  lock.unlock();

  if (options_.poison) std::memset(block.mapping.data(), poison_byte, bytes);
  return std::make_unique<Memory>(*this, std::move(block));
}

void Heap::hold_back(Block block) {
  if (options_.poison) std::memset(block.mapping.data(), poison_byte, block.bytes);
  const std::lock_guard lock(mutex_);
  live_bytes_ -= block.bytes;
  held_bytes_ += block.bytes;
  held_.push_back(std::move(block));
  trim(most_held_bytes);
}

void Heap::trim(std::uint64_t most) {
  while (held_bytes_ > most || held_.size() > most_held_blocks) {
    held_bytes_ -= held_.front().bytes;
    held_.pop_front();
  }
}

std::uint64_t Heap::free_bytes() const {
  const std::uint64_t ours = capacity();
  const std::lock_guard lock(mutex_);
  return ours - std::min(ours, live_bytes_ + held_bytes_);
}

void Heap::empty_cache() {
  const std::lock_guard lock(mutex_);
  trim(0);
}

std::byte* Heap::checked(hoist_place place, std::uint64_t bytes) {
  const std::uint64_t size = static_cast<Memory*>(place.memory)->bytes();
  if (place.offset > size || bytes > size - place.offset) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, std::to_string(bytes) + " bytes at offset " +
                                                    std::to_string(place.offset) +
                                                    " run past a block of " + std::to_string(size));
  }
  return plugin::address_of(place);
}

}  // namespace hoist::sim
