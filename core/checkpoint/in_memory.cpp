#include "checkpoint/in_memory.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <new>
#include <unordered_set>
#include <utility>

#include "base/fail.hpp"
#include "base/machine.hpp"
#include "base/pages.hpp"
#include "base/progress.hpp"
#include "checkpoint/message.hpp"
#include "hoist/units.hpp"

namespace hoist::checkpoint {
namespace {

constexpr std::uint64_t loaded_alignment = 64;
/// What a thread takes at a time: whole huge pages, so that no two threads clear the same one.
constexpr std::uint64_t stripe_bytes = 8 * mib;

/// A tensor's place in the new allocation.
struct Slot {
  const TensorInfo* tensor;
  std::uint64_t begin;

  [[nodiscard]] std::uint64_t end() const { return begin + tensor->bytes; }
};

std::vector<Slot> assign_slots(const Catalog& catalog) {
  std::vector<Slot> slots;
  std::uint64_t next = 0;
  for (const TensorInfo& tensor : catalog.tensors()) {
    if (&catalog.original_of(tensor) != &tensor) continue;
    slots.push_back({&tensor, next});
    next += (tensor.bytes + loaded_alignment - 1) / loaded_alignment * loaded_alignment;
  }
  return slots;
}

void fill_stripe(const Catalog& catalog, std::span<const Slot> slots, std::byte* memory,
                 std::uint64_t begin) {
  const std::uint64_t end = begin + stripe_bytes;
  auto slot = std::ranges::partition_point(slots, [&](const Slot& s) { return s.end() <= begin; });
  for (; slot != slots.end() && slot->begin < end; ++slot) {
    const std::uint64_t from = std::max(begin, slot->begin);
    catalog.locate(*slot->tensor)
        .read(from - slot->begin, {memory + from, std::min(end, slot->end()) - from});
  }
}

std::shared_ptr<std::byte> allocate_for(const Catalog& catalog, std::uint64_t bytes) {
  try {
    // Linux would grant it, and kill the process once it is filled.
    if (bytes > usable_memory()) throw std::bad_alloc();
    return allocate_pages(bytes);
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::out_of_memory,
                about(catalog.path(), "there is no room in memory for its " + format_size(bytes)));
  }
}

}  // namespace

Inventory borrow(std::vector<MemoryTensor> tensors) {
  std::unordered_set<std::string_view> names(tensors.size());
  for (const auto& [name, dtype, shape, bytes] : tensors) {
    if (!names.insert(name).second) {
      fail(ErrorCode::invalid_argument, "tensor {} is listed twice", quote(name));
    }
    if (bytes.size() != bytes_of(dtype, shape)) {
      fail(ErrorCode::invalid_argument, "tensor {} is {} {}, which takes {}, but was given {}",
           quote(name), name_of(dtype), format_shape(shape),
           counted(bytes_of(dtype, shape), "byte"), bytes.size());
    }
  }
  Inventory inventory{.path = "(memory)"};
  for (auto& [name, dtype, shape, bytes] : tensors) {
    inventory.items.push_back(
        {{std::move(name), dtype, std::move(shape), bytes.size()}, {.address = bytes.data()}});
  }
  return inventory;
}

Inventory read_all(const Catalog& catalog, unsigned threads, const OnProgress& on_progress) {
  const std::vector<Slot> slots = assign_slots(catalog);
  const std::uint64_t bytes = slots.empty() ? 0 : slots.back().end();
  const std::shared_ptr<std::byte> memory = allocate_for(catalog, bytes + loaded_alignment);

  std::atomic<std::uint64_t> next = 0;
  std::atomic<std::uint64_t> done = 0;
  const auto work = [&](const OnProgress& watcher) {
    try {
      for (std::uint64_t begin = 0; (begin = next.fetch_add(stripe_bytes)) < bytes;) {
        fill_stripe(catalog, slots, memory.get(), begin);
        report(watcher, {done += std::min(stripe_bytes, bytes - begin), bytes}, "reading");
      }
    } catch (...) {
      next = bytes;  // the others need not go on
      throw;
    }
  };
  report(on_progress, {0, bytes}, "reading");
  if (threads == 0) threads = processor_count();
  std::vector<std::future<void>> others;
  for (unsigned i = 1; i < threads && i * stripe_bytes < bytes; ++i) {
    others.push_back(std::async(std::launch::async | std::launch::deferred, work, nullptr));
  }
  work(on_progress);
  for (auto& other : others) other.get();
  report(on_progress, {bytes, bytes}, "reading");

  Inventory inventory{.path = catalog.path(), .owner = memory, .metadata = catalog.metadata()};
  for (const TensorInfo& tensor : catalog.tensors()) {
    const auto slot =
        std::ranges::lower_bound(slots, &catalog.original_of(tensor), {}, &Slot::tensor);
    inventory.items.push_back({tensor, {.address = memory.get() + slot->begin}});
  }
  return inventory;
}

}  // namespace hoist::checkpoint
