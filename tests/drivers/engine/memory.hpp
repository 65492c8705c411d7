// One address space for a double's devices and the host memory that they know.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace hoist::drivers {

/// The ledger counts blocks as "device memory", "unified memory", and so on.
enum class Space : std::uint8_t { device, unified, pinned, registered };

/// What a vendor's call says about a block.
struct Traits {
  Space space = Space::device;
  int device = 0;
  bool read_only = false;
  unsigned flags = 0;           ///< the vendor's own
  const void* owner = nullptr;  ///< a context or a pool
};

struct Block : Traits {
  Block(const Traits& traits, std::byte* address, std::byte* contents, std::size_t size);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  std::byte* const base;  ///< what the caller sees; touching it faults if this is device memory
  std::byte* const data;  ///< where the bytes are
  const std::size_t bytes;
  std::atomic<int> users = 0;  ///< unfinished commands
};

/// A checked range that a command reads or writes.
struct Span {
  std::shared_ptr<Block> block;  ///< null for pageable host memory
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  bool writes = false;

  [[nodiscard]] bool on_device() const { return block && block->space == Space::device; }
};

/// Page-aligned and poisoned. Null if `bytes` is over the cap or what is left; never pass 0.
void* allocate(const Traits& traits, std::size_t bytes);
/// Makes the caller's range known as Space::registered. Overlaps are for the double to refuse.
void register_range(Traits traits, void* pointer, std::size_t bytes);
/// Frees or unregisters, without waiting. A violation if a command still uses the block, which is
/// then poisoned. False, also a violation, unless `pointer` is the base of a block in that space.
bool release(std::string_view call, Space space, const void* pointer);

/// A block that overlaps the range, or null.
std::shared_ptr<Block> find_block(const void* pointer, std::size_t bytes = 1);
/// Empty, after recording a violation, if the range runs over the edge of a block, writes to a
/// read-only one, or is not mapped at all.
std::optional<Span> resolve(std::string_view call, const void* pointer, std::size_t bytes,
                            bool writes);

std::uint64_t max_allocation_bytes();
/// Empty if the query is set to fail.
std::optional<std::uint64_t> free_bytes(int device);

}  // namespace hoist::drivers
