// Device buffers, and the mappable ones through which bytes reach them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

#include "hoist/plugin/backend.hpp"
#include "webgpu/context.hpp"

namespace hoist::webgpu {

/// WebGPU copies, and WGSL addresses, whole words only.
inline constexpr std::uint64_t word_bytes = 4;

constexpr std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

class Memory final : public plugin::Memory {
 public:
  Memory(Gpu& gpu, std::uint64_t bytes);

  static const Memory& of(hoist_place place) { return *static_cast<const Memory*>(place.memory); }

  [[nodiscard]] hoist_native native() const noexcept override {
    return {HOIST_NATIVE_WGPU_BUFFER, buffer()};
  }
  [[nodiscard]] WGPUBuffer buffer() const noexcept { return buffer_.get(); }
  /// A whole number of words.
  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }

 private:
  std::uint64_t bytes_;
  Owned<WGPUBuffer> buffer_;
};

/// Carries copies in pieces through a few reused buffers. The queue cannot use a buffer while the
/// host has it mapped, which is why there is no pinned memory.
class Staging {
 public:
  explicit Staging(Gpu& gpu);
  ~Staging();

  /// Returns when the last piece is queued. Offset and size are whole words.
  void upload(hoist_place to, const std::byte* from, std::uint64_t bytes);
  /// Returns when the bytes have arrived.
  void download(std::byte* to, hoist_place from, std::uint64_t bytes);
  /// Releases the buffers that no call is using.
  void clear();

 private:
  class Tray;
  using Trays = std::deque<std::unique_ptr<Tray>>;

  std::unique_ptr<Tray> take(Trays& trays, WGPUMapMode mode);
  void put_back(Trays& trays, std::unique_ptr<Tray> tray);

  Gpu& gpu_;
  std::mutex mutex_;  // guards both lists, which are in the order of their last use
  Trays outbound_;
  Trays inbound_;
};

}  // namespace hoist::webgpu
