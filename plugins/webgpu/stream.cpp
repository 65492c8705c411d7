#include "webgpu/stream.hpp"

#include <algorithm>
#include <span>

namespace hoist::webgpu {
namespace {

/// Only streams of its own device follow one, so it does not outlive the Gpu.
struct Fence final : plugin::Event {
  explicit Fence(Gpu& owner) : gpu(owner) {}
  bool passed() override { return gpu.has_passed(number); }

  Gpu& gpu;
  std::uint64_t number = 0;
};

}  // namespace

void Stream::copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) {
  const std::span all(static_cast<const std::byte*>(from), bytes);
  const std::uint64_t head = std::min(round_up(to.offset, word_bytes) - to.offset, bytes);
  const std::uint64_t tail = (bytes - head) % word_bytes;
  builtins_.patch(to, all.first(head));
  staging_.upload({to.memory, to.offset + head}, all.data() + head, bytes - head - tail);
  builtins_.patch({to.memory, to.offset + bytes - tail}, all.last(tail));
}

void Stream::copy_to_host(void* to, hoist_place from, std::uint64_t bytes) {
  staging_.download(static_cast<std::byte*>(to), from, bytes);
}

void Stream::copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) {
  if (to.memory == from.memory || (to.offset | from.offset | bytes) % word_bytes != 0) {
    builtins_.move(to, from, bytes);
  } else {
    gpu_.copy(Memory::of(to).buffer(), to.offset, Memory::of(from).buffer(), from.offset, bytes);
  }
}

std::unique_ptr<plugin::Event> Stream::create_event() { return std::make_unique<Fence>(gpu_); }

void Stream::record(plugin::Event& event) { static_cast<Fence&>(event).number = gpu_.fence(); }

}  // namespace hoist::webgpu
