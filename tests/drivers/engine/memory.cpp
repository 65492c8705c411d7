#include "engine/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "engine/ledger.hpp"
#include "engine/settings.hpp"

namespace hoist::drivers {
namespace {

constexpr int new_poison = 0xFB;
constexpr int freed_poison = 0xFD;

struct AddressSpace {
  std::mutex mutex;  // guards all below
  std::multimap<const std::byte*, std::shared_ptr<Block>> blocks;
  std::map<int, std::uint64_t> used;  // by device
};

AddressSpace& address_space() {
  static auto& made = *new AddressSpace;  // drivers are called while the process exits
  return made;
}

const char* kind_of(Space space) {
  constexpr std::array kinds{"device memory", "unified memory", "pinned memory",
                             "registered memory"};
  return kinds.at(static_cast<std::size_t>(space));
}

bool takes_device_memory(Space space) { return space == Space::device || space == Space::unified; }

std::byte* map(std::size_t bytes, int protection) {
  void* mapped = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return mapped == MAP_FAILED ? nullptr : static_cast<std::byte*>(mapped);
}

bool is_mapped(const void* pointer, std::size_t bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  const std::size_t lead = address % static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return msync(reinterpret_cast<void*>(address - lead), lead + bytes, MS_ASYNC) == 0;
}

void insert(const Traits& traits, std::byte* base, std::byte* data, std::size_t bytes) {
  adopt(kind_of(traits.space), base);
  const std::lock_guard lock(address_space().mutex);
  address_space().blocks.emplace(base, std::make_shared<Block>(traits, base, data, bytes));
}

bool reserve(int device, std::uint64_t bytes) {
  const std::uint64_t total = number("memory");
  if (bytes > max_allocation_bytes()) return false;
  const std::lock_guard lock(address_space().mutex);
  std::uint64_t& used = address_space().used[device];
  if (used + bytes > total) return false;
  used += bytes;
  return true;
}

}  // namespace

Block::Block(const Traits& traits, std::byte* address, std::byte* contents, std::size_t size)
    : Traits(traits), base(address), data(contents), bytes(size) {}

Block::~Block() {
  if (space != Space::registered) munmap(data, bytes);
  if (base != data) munmap(base, bytes);
}

void* allocate(const Traits& traits, std::size_t bytes) {
  // Poisoning touches every page, so the host's share is bounded too.
  constexpr std::size_t most_pinned = std::size_t{4} << 30;
  if (takes_device_memory(traits.space) ? !reserve(traits.device, bytes) : bytes > most_pinned) {
    return nullptr;
  }
  std::byte* data = map(bytes, PROT_READ | PROT_WRITE);
  std::byte* base = traits.space == Space::device ? map(bytes, PROT_NONE) : data;
  if (data == nullptr || base == nullptr) {
    violation("mmap", "the host has no room for the double's memory");
    return nullptr;
  }
  madvise(data, bytes, MADV_HUGEPAGE);
  std::memset(data, new_poison, bytes);
  insert(traits, base, data, bytes);
  return base;
}

void register_range(Traits traits, void* pointer, std::size_t bytes) {
  traits.space = Space::registered;
  insert(traits, static_cast<std::byte*>(pointer), static_cast<std::byte*>(pointer), bytes);
}

bool release(std::string_view call, Space space, const void* pointer) {
  if (!retire(call, kind_of(space), pointer)) return false;
  AddressSpace& all = address_space();
  const std::lock_guard lock(all.mutex);
  const auto [first, last] = all.blocks.equal_range(static_cast<const std::byte*>(pointer));
  const auto found =
      std::find_if(first, last, [&](const auto& entry) { return entry.second->space == space; });
  const Block& block = *found->second;
  if (block.users > 0) {
    violation(call, std::string(kind_of(space)) + " is released while queued work uses it");
    if (space != Space::registered) std::memset(block.data, freed_poison, block.bytes);
  }
  if (takes_device_memory(space)) all.used[block.device] -= block.bytes;
  all.blocks.erase(found);
  return true;
}

std::shared_ptr<Block> find_block(const void* pointer, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(pointer);
  const std::lock_guard lock(address_space().mutex);
  const auto& blocks = address_space().blocks;
  const auto next = blocks.upper_bound(first);
  if (next != blocks.begin()) {
    const auto& block = std::prev(next)->second;
    if (first < block->base + block->bytes) return block;
  }
  const bool reaches_next =
      next != blocks.end() && static_cast<std::size_t>(next->first - first) < bytes;
  return reaches_next ? next->second : nullptr;
}

std::optional<Span> resolve(std::string_view call, const void* pointer, std::size_t bytes,
                            bool writes) {
  auto* first = static_cast<std::byte*>(const_cast<void*>(pointer));
  const auto block = find_block(pointer, bytes);
  if (!block) {
    if (is_mapped(pointer, bytes)) return Span{nullptr, first, bytes, writes};
    violation(call, "the range was freed, or never allocated");
  } else if (first < block->base || bytes > block->bytes - (first - block->base)) {
    violation(call, std::to_string(bytes) + " bytes at offset " +
                        std::to_string(first - block->base) + " run over the edge of " +
                        std::to_string(block->bytes) + " bytes of " + kind_of(block->space));
  } else if (writes && block->read_only) {
    violation(call, "the range is read-only");
  } else {
    return Span{block, block->data + (first - block->base), bytes, writes};
  }
  return std::nullopt;
}

std::uint64_t max_allocation_bytes() {
  const std::uint64_t cap = number("max_allocation");
  return cap == 0 ? number("memory") : cap;
}

std::optional<std::uint64_t> free_bytes(int device) {
  const std::string mode = setting("free_memory");
  const std::uint64_t total = number("memory");
  if (mode == "fail") return std::nullopt;
  const std::lock_guard lock(address_space().mutex);
  return mode == "constant" ? total : total - std::min(total, address_space().used[device]);
}

}  // namespace hoist::drivers
