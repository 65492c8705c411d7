#include <cstdlib>
#include <fstream>
#include <set>
#include <utility>

#include "cudalike/model.hpp"

namespace hoist::drivers::model {

struct Pool {
  struct Allocation {
    std::size_t bytes = 0;
    Signal made;
    std::optional<Signal> freed;
    bool observed = false;
  };
  std::map<const void*, Allocation> allocations;
};

namespace {

/// Small pinned blocks share pages in real drivers, so ours start this far into one.
constexpr std::size_t pinned_lead = 512;
constexpr std::size_t small_pinned_bytes = std::size_t{1} << 20;
constexpr unsigned has_lead = 2;  // in Traits::flags

struct Process {
  std::mutex mutex;  // guards all below
  std::set<std::pair<int, int>> peers;
  std::map<int, Pool> pools;
};

Process& process() {
  static auto& made = *new Process;  // drivers are called while the process exits
  return made;
}

/// Why a device may not touch the block, or null.
const char* barrier(int device, const Block& block) {
  if (block.device == device || block.space == Space::unified) return nullptr;
  if (block.space != Space::device) {
    return (block.flags & portable) != 0 ? nullptr : "the pinned memory is not portable";
  }
  const std::lock_guard lock(process().mutex);
  return process().peers.contains({device, block.device}) ? nullptr : "peer access is not enabled";
}

/// Has the command check, when it runs, that the pool has made the block by then.
void order_after_allocation(Command& command, const Block& block) {
  const std::lock_guard lock(process().mutex);
  const Signal made = process().pools[block.device].allocations.at(block.base).made;
  command.work = [made, call = command.call, work = std::move(command.work)] {
    if (!made.time()) violation(call, "pool memory is used out of stream order");
    work();
  };
}

}  // namespace

int synchronize_device(Call call, int device) {
  if (is_on("capture")) violation(call, "it spoils the graph that another thread is capturing");
  const int code = code_of(drain_device(device), device);
  const std::lock_guard lock(process().mutex);
  for (auto& [pointer, allocation] : process().pools[device].allocations) {
    allocation.observed = allocation.freed && allocation.freed->time();
  }
  return code;
}

int submit(Stream& stream, std::optional<Command> command) {
  if (!command) return invalid_value;
  for (const Span& span : command->spans) {
    if (!span.block) continue;
    if (const char* why = barrier(stream.queue.device(), *span.block)) {
      return refuse(command->call, why);
    }
    if (span.block->owner != nullptr) order_after_allocation(*command, *span.block);
  }
  stream.queue.submit(std::move(*command));
  return success;
}

int allocate_block(Call call, const Traits& traits, std::size_t bytes, void** pointer) {
  unsafe_in_capture(call);
  if (traits.space == Space::unified && !is_on("managed")) {
    return refuse(call, "the device's attributes say that it cannot", not_supported);
  }
  const bool packed = traits.space == Space::pinned && bytes < small_pinned_bytes;
  const std::size_t lead = packed ? pinned_lead : 0;
  Traits marked = traits;
  if (packed) marked.flags |= has_lead;
  auto* base = static_cast<std::byte*>(allocate(marked, lead + bytes));
  if (base == nullptr) return out_of_memory;
  *pointer = base + lead;
  return success;
}

int free_block(Call call, void* pointer) {
  unsafe_in_capture(call);
  const auto block = find_block(pointer);
  const bool unified = block && block->space == Space::unified;
  return release(call, unified ? Space::unified : Space::device, pointer) ? success : invalid_value;
}

int free_pinned(Call call, void* pointer) {
  unsafe_in_capture(call);
  const auto block = find_block(pointer);
  const bool packed = block && (block->flags & has_lead) != 0;
  const std::byte* base = static_cast<std::byte*>(pointer) - (packed ? pinned_lead : 0);
  return release(call, Space::pinned, base) ? success : invalid_value;
}

int memory_info(int device, std::size_t* unused, std::size_t* total) {
  const auto bytes = free_bytes(device);
  if (!bytes) return not_supported;
  *unused = *bytes;
  *total = number("memory");
  return success;
}

bool is_writable(const void* pointer) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {  // "START-END rwxp ..."
    char* rest = nullptr;
    const auto first = std::strtoull(line.c_str(), &rest, 16);
    const auto end = std::strtoull(rest + 1, &rest, 16);
    if (first <= address && address < end) return rest[2] == 'w';
  }
  return false;
}

bool peer_possible(int device, int peer) { return device != peer && is_on("peer"); }

int enable_peer(int device, int peer) {
  if (!peer_possible(device, peer)) return invalid_device;
  const std::lock_guard lock(process().mutex);
  return process().peers.emplace(device, peer).second ? success : peer_enabled_already;
}

void disable_peers(int device) {
  const std::lock_guard lock(process().mutex);
  std::erase_if(process().peers,
                [&](const auto& pair) { return pair.first == device || pair.second == device; });
}

int copy(Call call, void* stream, int current, const Copy& copy) {
  Stream* found = find_stream(call, stream, current);
  if (found == nullptr) return invalid_handle;
  if (copy.bytes == 0) return success;
  auto command = copy.rows ? rows_command(call, copy.to, copy.from, *copy.rows)
                           : copy_command(call, copy.to, copy.from, copy.bytes);
  if (!command) return invalid_value;
  const auto fits = [](const Span& span, Side side) {
    const bool unified = span.block && span.block->space == Space::unified;
    return unified || span.on_device() == (side == Side::device);
  };
  if (!fits(command->spans[0], copy.to_side) || !fits(command->spans[1], copy.from_side)) {
    return refuse(call, "the pointers do not match the direction");
  }
  const bool pageable = !command->spans[0].block || !command->spans[1].block;
  const int code = submit(*found, std::move(command));
  const bool blocks = code == success && pageable && copy.pageable_blocks;
  return blocks ? code_of(found->queue.drain(), current) : code;
}

int find_pool(Call call, int device, Pool** pool) {
  if (!is_on("pools")) return refuse(call, "the device has no memory pools", not_supported);
  const std::lock_guard lock(process().mutex);
  *pool = &process().pools[device];
  return success;
}

int pool_allocate(Call call, void* stream, int current, std::size_t bytes, void** pointer) {
  Pool* pool = nullptr;
  if (const int code = find_pool(call, current, &pool)) return code;
  Stream* found = find_stream(call, stream, current);
  if (found == nullptr) return invalid_handle;
  *pointer = allocate({.device = current, .owner = pool}, bytes);
  if (*pointer == nullptr) return out_of_memory;
  const Signal made = mark(call, *found);
  const std::lock_guard lock(process().mutex);
  pool->allocations.emplace(*pointer, Pool::Allocation{bytes, made, std::nullopt});
  return success;
}

int pool_free(Call call, void* stream, int current, void* pointer) {
  Stream* found = find_stream(call, stream, current);
  if (found == nullptr) return invalid_handle;
  const Signal freed = mark(call, *found);
  const std::lock_guard lock(process().mutex);
  auto& allocations = process().pools[current].allocations;
  if (!allocations.contains(pointer)) return refuse(call, "the pointer is not the pool's");
  allocations.at(pointer).freed = freed;
  return success;
}

std::uint64_t pool_reserved(Pool* pool) {
  const std::lock_guard lock(process().mutex);
  std::uint64_t bytes = 0;
  for (const auto& [pointer, allocation] : pool->allocations) bytes += allocation.bytes;
  return bytes;
}

void pool_trim(Call call, Pool* pool) {
  const std::lock_guard lock(process().mutex);
  std::erase_if(pool->allocations, [&](const auto& entry) {
    return entry.second.observed && release(call, Space::device, entry.first);
  });
}

}  // namespace hoist::drivers::model
