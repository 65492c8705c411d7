// Device memory, and the groups that make host memory fit for a device.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "gate.hpp"
#include "session.hpp"

namespace hoist::conformance {
namespace {

std::uint64_t page_bytes() { return static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE)); }

bool is_aligned(const void* pointer, std::uint64_t alignment) {
  return alignment != 0 && reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0;
}

std::uint64_t free_bytes(const Device& device) {
  std::uint64_t bytes = 0;
  ask(device.plugin.memory_query, device.handle, &bytes).ok_or_skip("query", "memory_query");
  return bytes;
}

void empty_cache(const Device& device) {
  if (const auto* cache = device.find<hoist_group_cache>(HOIST_GROUP_CACHE)) {
    ask(cache->cache_empty, device.handle).ok("cache", "cache_empty");
  }
}

/// Through `in` to the device, and back through `out`.
void check_host_memory(Device& device, Bytes in, Bytes out, std::string_view rule) {
  const Stream stream = device.create_stream(HOIST_STREAM_TRANSFER);
  const Block block = device.allocate(in.size());
  stream.upload(block.at(), in);
  stream.download(out, block.at());
  stream.finish();
  require_equal(out, in, rule, "a round trip");
}

void query_is_at_most_the_total(const Target& target) {
  Session session(target);
  require(free_bytes(session.device()) <= session.device().info.total_bytes, "query",
          "more is free than total_bytes");
}

void allocate_gives_aligned_and_separate_blocks(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream stream = device.create_stream();
  std::vector<std::pair<Block, Bytes>> made;
  for (const std::uint64_t bytes : {1, 3, 255, 256, 257, 4097, 65537, 1'000'003}) {
    const Block block = device.allocate(bytes);
    const bool is_pointer = block.native.kind == HOIST_NATIVE_HOST_POINTER ||
                            block.native.kind == HOIST_NATIVE_DEVICE_POINTER;
    require(!is_pointer || is_aligned(block.native.value, device.info.alignment), "allocate",
            "a block is not aligned as described");
    made.emplace_back(block, device.pageable(bytes, bytes));
    stream.upload(block.at(), made.back().second);
  }
  for (const auto& [block, sent] : made) {
    const Bytes back = device.pageable(sent.size());
    stream.download(back, block.at());
    stream.finish();
    require_equal(back, sent, "allocate", "a block, after all were written");
    if ((device.info.flags & HOIST_DEVICE_HOST_ADDRESSABLE) == 0) continue;
    require(block.native.kind == HOIST_NATIVE_HOST_POINTER, "describe",
            "the device is HOST_ADDRESSABLE, but its memory is not a host pointer");
    require_equal({static_cast<std::uint8_t*>(block.native.value), sent.size()}, sent, "describe",
                  "a block, read by the host");
  }
}

void allocate_refuses_an_absurd_size(const Target& target) {
  Session session(target);
  Device& device = session.device();
  // The second would round up to 0.
  for (const std::uint64_t bytes : {absurd_bytes, UINT64_MAX - 7}) {
    Block block;
    const Reply reply =
        ask(device.plugin.memory_allocate, device.handle, bytes, &block.memory, &block.native);
    if (reply.status == HOIST_OK) device.own(block);
    reply.is(reply.status == HOIST_INVALID_ARGUMENT ? reply.status : HOIST_OUT_OF_MEMORY,
             "allocate", "memory_allocate of " + std::to_string(bytes) + " bytes");
  }
  device.check_usable("errors", "after a failed allocation");
}

void allocate_recovers_from_a_full_device(const Target& target) {
  Session session(target);
  Device& device = session.device();
  // Drivers spill into the host's RAM, and a card may be driving a display.
  if (device.info.total_bytes > gibibyte ||
      (device.info.flags & HOIST_DEVICE_SHARES_HOST_MEMORY) != 0) {
    skip("only a device with up to 1 GiB of its own memory is filled");
  }
  const std::uint64_t step =
      std::min(device.info.total_bytes / 4, device.info.max_allocation_bytes);
  require(step > 0, "describe", "total_bytes or max_allocation_bytes is 0");
  std::vector<Block> blocks;
  for (;;) {
    if (blocks.size() * step > device.info.total_bytes) skip("the driver overcommits memory");
    Block block;
    const Reply reply =
        ask(device.plugin.memory_allocate, device.handle, step, &block.memory, &block.native);
    if (reply.status != HOIST_OK) {
      reply.is(HOIST_OUT_OF_MEMORY, "allocate", "memory_allocate on a full device");
      break;
    }
    device.own(blocks.emplace_back(block));
  }
  for (const Block& block : blocks) session.release(block.memory);
  empty_cache(device);
  device.check_block(device.allocate(step), kibibyte, "allocate", "after running out of memory");
}

/// Waits until nothing else takes memory. Giving it back can hide a leak but never feign one.
bool settles(const Device& device, std::uint64_t tolerance) {
  for (int look = 0; look < 40; ++look) {
    const std::uint64_t before = free_bytes(device);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (free_bytes(device) + tolerance > before) return true;
  }
  return false;
}

// Other processes move the figure too, so one clean attempt is enough.
void cache_or_free_returns_memory(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Stream stream = device.create_stream();
  const Bytes touch = device.pinned(kibibyte);
  const std::uint64_t step =
      std::min({16 * mebibyte, device.info.total_bytes / 32, device.info.max_allocation_bytes});
  for (int attempt = 0; attempt < 5; ++attempt) {
    const std::uint64_t before = free_bytes(device);
    std::array<Block, 4> blocks;
    for (Block& block : blocks) {
      block = device.allocate(step);
      stream.upload(block.at(), touch);
    }
    stream.finish();
    for (const Block& block : blocks) session.release(block.memory);
    empty_cache(device);
    if (free_bytes(device) + step > before) return;
    if (!settles(device, step / 4)) skip("other processes keep taking the device's memory");
  }
  fail(device.group(HOIST_GROUP_CACHE) != nullptr ? "cache" : "allocate",
       "memory that was freed does not come back in memory_query");
}

void cache_keeps_live_blocks(const Target& target) {
  Session session(target);
  Device& device = session.device();
  static_cast<void>(device.need<hoist_group_cache>(HOIST_GROUP_CACHE));
  const Stream stream = device.create_stream();
  const Bytes sent = device.pinned(mebibyte, 1);
  const Bytes back = device.pinned(mebibyte);
  const Block kept = device.allocate(mebibyte);
  session.release(device.allocate(mebibyte).memory);
  device.delay(stream);
  stream.upload(kept.at(), sent);
  empty_cache(device);
  stream.download(back, kept.at());
  stream.finish();
  require_equal(back, sent, "cache", "a live block, after cache_empty");
}

void threads_allocate_at_once(const Target& target) {
  Session session(target);
  Device& device = session.device();
  in_parallel(6, [&](unsigned thread) {
    for (unsigned round = 0; round < 4; ++round) {
      const std::uint64_t bytes = 1000 * thread + round + 1;
      const Block block = device.allocate(bytes);
      session.release(device.pinned(bytes).data());
      device.check_block(block, bytes, "threads", "a block made while other threads made theirs");
      session.release(block.memory);
      empty_cache(device);
    }
  });
}

void pin_gives_page_aligned_memory(const Target& target) {
  Session session(target);
  Device& device = session.device();
  static_cast<void>(device.need<hoist_group_pinning>(HOIST_GROUP_PINNING));
  for (const std::uint64_t bytes : {1, 100, 4097, 1'000'003}) {
    const Bytes in = device.pinned(bytes, 1);
    const Bytes out = device.pinned(bytes);
    require(is_aligned(in.data(), page_bytes()) && is_aligned(out.data(), page_bytes()), "pin",
            "a pinned block of " + std::to_string(bytes) + " bytes is not page-aligned");
    check_host_memory(device, in, out, "pin");
  }
}

void pin_serves_the_whole_domain(const Target& target) {
  Session session(target);
  Device& device = session.device();
  static_cast<void>(device.need<hoist_group_pinning>(HOIST_GROUP_PINNING));
  Device& other = session.other_device(&hoist_device_info::pin_domain);
  check_host_memory(other, device.pinned(mebibyte, 1), device.pinned(mebibyte), "pin");
}

void pin_lets_copies_return_at_once(const Target& target) {
  Session session(target);
  Device& device = session.device();
  static_cast<void>(device.need<hoist_group_pinning>(HOIST_GROUP_PINNING));
  const Stream stream = device.create_stream(HOIST_STREAM_TRANSFER);
  const Block block = device.allocate(2 * mebibyte);
  const Bytes sent = device.pinned(mebibyte, 1);
  const Bytes back = device.pinned(mebibyte);
  Gate gate(target, device, stream);
  stream.upload(block.at(), sent);
  stream.copy(block.at(mebibyte), block.at(), mebibyte);
  stream.download(back, block.at(mebibyte));
  gate.open("copy", "a copy blocked, though no pageable memory was involved");
  stream.finish();
  require_equal(back, sent, "copy", "a round trip");
}

void pin_failure_leaves_the_device_usable(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& pinning = device.need<hoist_group_pinning>(HOIST_GROUP_PINNING);
  void* pointer = nullptr;
  const Reply reply = ask(pinning.pinned_allocate, device.handle, absurd_bytes, &pointer);
  require(reply.status != HOIST_OK && reply.status != HOIST_DEVICE_LOST, "pin",
          "pinning 2^60 bytes succeeded, or lost the device");
  reply.is(reply.status, "pin", "pinned_allocate");
  device.check_usable("pin", "after pinning failed");
}

Reply try_register(Session& session, Bytes range, std::uint32_t flags = 0) {
  Device& device = session.device();
  const auto& group = device.need<hoist_group_registration>(HOIST_GROUP_REGISTRATION);
  Reply reply = ask(group.range_register, device.handle, range.data(), range.size(), flags);
  if (reply.status == HOIST_OK) {
    // Kept under its second byte, since the mapping may be kept under its first.
    session.keep(range.data() + 1,
                 [&, range] { group.range_unregister(device.handle, range.data()); });
  }
  return reply;
}

void register_pins_a_range_again_and_again(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Bytes in = device.pageable(mebibyte, 1);
  for (int round = 0; round < 2; ++round) {
    const Bytes out = device.pageable(mebibyte);
    try_register(session, in).ok("register", "range_register");
    try_register(session, out).ok("register", "range_register");
    check_host_memory(device, in, out, "register");
    session.release(in.data() + 1);
  }
}

void register_refuses_an_overlap(const Target& target) {
  Session session(target);
  const std::uint64_t page = page_bytes();
  const Bytes all = session.device().pageable(8 * page);
  const Bytes middle = all.subspan(2 * page, 4 * page);
  try_register(session, middle).ok("register", "range_register");
  for (const Bytes range :
       {middle, all, all.first(3 * page), all.last(3 * page), all.subspan(3 * page, page)}) {
    try_register(session, range).is(HOIST_INVALID_ARGUMENT, "register", "an overlapping range");
  }
  try_register(session, all.last(2 * page)).ok("register", "an adjacent range");
  session.device().check_usable("register", "after a range was refused");
}

void register_takes_a_read_only_mapping(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const Bytes in = device.pageable(mebibyte, 1);
  mprotect(in.data(), in.size(), PROT_READ);
  const Reply reply = try_register(session, in, HOIST_REGISTER_READ_ONLY);
  check_host_memory(device, in, device.pageable(mebibyte), "register");
  if (reply.status != HOIST_OK) skip("the driver does not pin it: " + reply.text);
}

void unified_is_shared_with_the_host(const Target& target) {
  Session session(target);
  Device& device = session.device();
  const auto& unified = device.need<hoist_group_unified>(HOIST_GROUP_UNIFIED);
  constexpr std::uint64_t half = 70'001;
  Block block;
  ask(unified.unified_allocate, device.handle, 2 * half, &block.memory, &block.native)
      .ok("unified", "unified_allocate");
  device.own(block);
  require(is_aligned(block.native.value, device.info.alignment), "unified",
          "the block is not aligned as described");
  const Bytes view(static_cast<std::uint8_t*>(block.native.value), 2 * half);
  fill(view, 1);
  const Block plain = device.allocate(half);
  const Stream stream = device.create_stream();
  stream.copy(plain.at(), block.at(), half);
  stream.copy(block.at(half), plain.at(), half);
  stream.finish();
  require_equal(view.last(half), device.pageable(half, 1), "unified", "what the host reads back");
}

}  // namespace

std::span<const Case> memory_cases() {
  static constexpr std::array all{HOIST_CASE(query_is_at_most_the_total),
                                  HOIST_CASE(allocate_gives_aligned_and_separate_blocks),
                                  HOIST_CASE(allocate_refuses_an_absurd_size),
                                  HOIST_CASE(allocate_recovers_from_a_full_device),
                                  HOIST_CASE(cache_or_free_returns_memory),
                                  HOIST_CASE(cache_keeps_live_blocks),
                                  HOIST_CASE(threads_allocate_at_once),
                                  HOIST_CASE(pin_gives_page_aligned_memory),
                                  HOIST_CASE(pin_serves_the_whole_domain),
                                  HOIST_CASE(pin_lets_copies_return_at_once),
                                  HOIST_CASE(pin_failure_leaves_the_device_usable),
                                  HOIST_CASE(register_pins_a_range_again_and_again),
                                  HOIST_CASE(register_refuses_an_overlap),
                                  HOIST_CASE(register_takes_a_read_only_mapping),
                                  HOIST_CASE(unified_is_shared_with_the_host)};
  return all;
}

}  // namespace hoist::conformance
