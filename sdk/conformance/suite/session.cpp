#include "session.hpp"

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <new>
#include <string>
#include <utility>

#include "backend/blocking.hpp"
#include "hoist/plugin/table.hpp"

namespace hoist::conformance {
namespace {

struct GroupForm {
  const char* name;
  std::size_t bytes;
};

/// By id, from 1.
constexpr std::array<GroupForm, 14> group_forms{{{"PINNING", sizeof(hoist_group_pinning)},
                                                 {"REGISTRATION", sizeof(hoist_group_registration)},
                                                 {"CACHE", sizeof(hoist_group_cache)},
                                                 {"PEER", sizeof(hoist_group_peer)},
                                                 {"UNIFIED", sizeof(hoist_group_unified)},
                                                 {"IMPORT", sizeof(hoist_group_import)},
                                                 {"TIMING", sizeof(hoist_group_timing)},
                                                 {"KERNELS", sizeof(hoist_group_kernels)},
                                                 {"CONVERT", sizeof(hoist_group_convert)},
                                                 {"HOST_CALL", sizeof(hoist_group_host_call)},
                                                 {"OCCUPY", sizeof(hoist_group_occupy)},
                                                 {"STRIDED", sizeof(hoist_group_strided)},
                                                 {"LOW_RANK", sizeof(hoist_group_low_rank)},
                                                 {"DECODE", sizeof(hoist_group_decode)}}};

std::string group_name(std::uint32_t id) {
  return std::string("HOIST_GROUP_") + group_forms.at(id - 1).name;
}

/// Every table is its struct_size, and then pointers.
void check_hooks(const void* table, std::size_t bytes, const std::string& name) {
  require(*static_cast<const std::uint32_t*>(table) >= bytes, "growth",
          name + " is shorter than its first published size");
  for (std::size_t offset = sizeof(void*); offset < bytes; offset += sizeof(void*)) {
    const void* pointer = nullptr;
    std::memcpy(&pointer, static_cast<const char*>(table) + offset, sizeof pointer);
    require(pointer != nullptr, "start",
            name + " has a null hook at offset " + std::to_string(offset));
  }
}

void check_plugin(const hoist_plugin* plugin) {
  require(plugin != nullptr, "start", "hoist_plugin_entry returned null");
  if (plugin->abi_major != HOIST_ABI_MAJOR) {
    fail("growth", "the plugin is for ABI " + std::to_string(plugin->abi_major));
  }
  hoist_plugin copy{};
  std::memcpy(&copy, plugin, std::min<std::size_t>(plugin->struct_size, sizeof copy));
  copy.device_group = [](hoist_device*, std::uint32_t) -> const void* { return nullptr; };
  if (backend::is_blocking(copy)) hoist::plugin::detail::add_stream_hooks(copy);
  copy.flags = ~std::uint64_t{0};  // the one field that may be zero
  check_hooks(&copy, sizeof copy, "hoist_plugin");
}

}  // namespace

Result check_table(const hoist_plugin* plugin) {
  try {
    check_plugin(plugin);
    return {};
  } catch (const Result& result) {
    return result;
  }
}

void Stream::upload(hoist_place to, Bytes from) const {
  ask(plugin->copy_to_device, device, handle, to, from.data(), from.size())
      .ok("copy", "copy_to_device");
}

void Stream::download(Bytes to, hoist_place from) const {
  ask(plugin->copy_to_host, device, handle, to.data(), from, to.size()).ok("copy", "copy_to_host");
}

void Stream::copy(hoist_place to, hoist_place from, std::uint64_t bytes) const {
  ask(plugin->copy_on_device, device, handle, to, from, bytes).ok("copy", "copy_on_device");
}

void Stream::follow(const Stream& leader, std::uint64_t tick) const {
  ask(plugin->stream_follow, device, handle, leader.handle, tick).ok("follow", "stream_follow");
}

std::uint64_t Stream::mark() const {
  std::uint64_t tick = 0;
  ask(plugin->stream_mark, device, handle, &tick).ok("mark", "stream_mark");
  require(tick > 0, "mark", "stream_mark gave tick 0");
  return tick;
}

std::uint64_t Stream::wait(std::uint64_t tick, std::chrono::nanoseconds timeout) const {
  std::uint64_t reached = 0;
  ask(plugin->stream_wait, device, handle, tick, timeout.count(), &reached)
      .ok("wait", "stream_wait");
  return reached;
}

void Stream::reach(std::uint64_t tick) const {
  require(wait(tick, deadline) >= tick, "wait",
          "stream_wait returned without reaching a marked tick, though it was given 20 s");
}

Device::Device(Session& session, std::uint32_t index)
    : plugin(session.hooks), info(session.describe(index)), session_(session) {
  ask(plugin.device_open, session.backend, index, &handle).ok("describe", "device_open");
}

const void* Device::group(std::uint32_t id) const {
  const void* table = plugin.device_group != nullptr ? plugin.device_group(handle, id) : nullptr;
  if (table != nullptr && id - 1 < group_forms.size()) {
    check_hooks(table, group_forms.at(id - 1).bytes, group_name(id));
  }
  return table;
}

const void* Device::needed_group(std::uint32_t id) const {
  const void* table = group(id);
  if (table == nullptr) skip("the device has no " + group_name(id));
  return table;
}

Block Device::allocate(std::uint64_t bytes) {
  Block block;
  ask(plugin.memory_allocate, handle, bytes, &block.memory, &block.native)
      .ok("allocate", "memory_allocate of " + std::to_string(bytes) + " bytes");
  own(block);
  return block;
}

void Device::own(const Block& block) {
  session_.keep(block.memory, [this, block] { plugin.memory_free(handle, block.memory); });
}

Stream Device::create_stream(std::uint32_t purpose) {
  hoist_stream* stream = nullptr;
  hoist_native native{};
  ask(plugin.stream_create, handle, purpose, &stream, &native).ok("order", "stream_create");
  return own(stream, native);
}

Stream Device::own(hoist_stream* stream, hoist_native native) {
  session_.keep(stream, [this, stream] { plugin.stream_destroy(handle, stream); }, true);
  return {&plugin, handle, stream, native};
}

Bytes Device::pageable(std::uint64_t bytes, std::uint64_t seed) {
  void* pointer = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pointer == MAP_FAILED) throw std::bad_alloc();
  session_.keep(pointer, [=] { munmap(pointer, bytes); });
  const Bytes made(static_cast<std::uint8_t*>(pointer), bytes);
  fill(made, seed);
  return made;
}

Bytes Device::pinned(std::uint64_t bytes, std::uint64_t seed) {
  const auto* pinning = find<hoist_group_pinning>(HOIST_GROUP_PINNING);
  if (pinning == nullptr) return pageable(bytes, seed);
  void* pointer = nullptr;
  ask(pinning->pinned_allocate, handle, bytes, &pointer).ok("pin", "pinned_allocate");
  session_.keep(pointer, [=, this] { pinning->pinned_free(handle, pointer); });
  const Bytes made(static_cast<std::uint8_t*>(pointer), bytes);
  fill(made, seed);
  return made;
}

void Device::delay(const Stream& stream) {
  if (const auto* occupy = find<hoist_group_occupy>(HOIST_GROUP_OCCUPY)) {
    ask(occupy->stream_occupy, handle, stream.handle, 5'000'000U).ok("occupy", "stream_occupy");
    return;
  }
  std::call_once(ballast_made_, [&] {
    ballast_ = pinned(2 * mebibyte);
    ballast_block_ = allocate(ballast_.size());
  });
  for (int round = 0; round < 16; ++round) stream.upload(ballast_block_.at(), ballast_);
}

void Device::check_block(const Block& block, std::uint64_t bytes, std::string_view rule,
                         std::string_view what) {
  const Stream stream = create_stream();
  const Bytes sent = pageable(bytes, bytes);
  const Bytes back = pageable(bytes);
  stream.upload(block.at(), sent);
  stream.download(back, block.at());
  stream.finish();
  require_equal(back, sent, rule, what);
  session_.release(stream.handle);
}

void Device::check_usable(std::string_view rule, std::string_view what) {
  try {
    check_block(allocate(4 * kibibyte), 4 * kibibyte, rule, "a round trip");
  } catch (const Result& result) {
    fail(rule, std::string(what) + ", " + result.reason);
  }
}

Session::Session(const Target& given) : target(given) {
  check_plugin(target.plugin);
  const Reply reply = ask(hoist::backend::start_backend, plugin::resized(target.plugin),
                          target.host, &hooks, &backend, &device_count);
  if (reply.status == HOIST_UNAVAILABLE) {
    reply.is(HOIST_UNAVAILABLE, "start", "backend_start");
    skip(reply.text);
  }
  reply.ok("start", "backend_start");
}

Session::~Session() {
  close_devices();
  hooks.backend_shutdown(backend);
}

hoist_device_info Session::describe(std::uint32_t index) const {
  require(index < device_count, "start",
          "backend_start succeeded, but without a device " + std::to_string(index));
  hoist_device_info info{};
  info.struct_size = sizeof info;
  ask(hooks.device_describe, backend, index, &info).ok("describe", "device_describe");
  return info;
}

Device& Session::open(std::uint32_t index) {
  return devices_.try_emplace(index, *this, index).first->second;
}

Device& Session::other_device(std::uint32_t hoist_device_info::* domain) {
  for (std::uint32_t index = 0; index < device_count; ++index) {
    if (index == target.device) continue;
    if (domain == nullptr || describe(index).*domain == device().info.*domain) return open(index);
  }
  skip(device_count == 1 ? "there is only one device" : "no other device is in its domain");
}

void Session::keep(const void* handle, std::function<void()> release, bool is_stream) {
  const std::lock_guard lock(mutex_);
  (is_stream ? streams_ : others_).push_front({handle, std::move(release)});
}

void Session::release(const void* handle) {
  std::list<Kept> taken;
  {
    const std::lock_guard lock(mutex_);
    for (auto* list : {&streams_, &others_}) {
      const auto found = std::find_if(list->begin(), list->end(),
                                      [&](const Kept& kept) { return kept.handle == handle; });
      if (found != list->end()) taken.splice(taken.end(), *list, found);
    }
  }
  for (const Kept& kept : taken) kept.release();
}

void Session::close_devices() {
  for (auto* list : {&streams_, &others_}) {
    for (const Kept& kept : std::exchange(*list, {})) kept.release();
  }
  for (const auto& [index, device] : devices_) hooks.device_close(device.handle);
  devices_.clear();
}

}  // namespace hoist::conformance
