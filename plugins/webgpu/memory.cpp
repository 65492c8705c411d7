#include "webgpu/memory.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <string>
#include <thread>
#include <utility>

namespace hoist::webgpu {
namespace {

constexpr std::uint64_t tray_bytes = 4 << 20;
constexpr std::size_t most_trays_in_flight = 8;

}  // namespace

Memory::Memory(Gpu& gpu, std::uint64_t bytes) : bytes_(round_up(bytes, word_bytes)) {
  if (const std::uint64_t most = gpu.card.info.max_allocation_bytes; bytes > most) {
    throw plugin::Error(HOIST_OUT_OF_MEMORY, "cannot allocate " + std::to_string(bytes) +
                                                 " bytes: the largest buffer has " +
                                                 std::to_string(most));
  }
  buffer_ = gpu.make_buffer(
      bytes_, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst);
}

/// A buffer that the host and the queue use in turns. One for writing starts with the host.
class Staging::Tray {
 public:
  Tray(Gpu& gpu, WGPUMapMode mode)
      : gpu_(gpu),
        mode_(mode),
        buffer_(
            mode == WGPUMapMode_Write
                ? gpu.make_buffer(tray_bytes, WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc,
                                  true)
                : gpu.make_buffer(tray_bytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst)) {}

  [[nodiscard]] WGPUBuffer buffer() const noexcept { return buffer_.get(); }
  [[nodiscard]] bool is_busy() const noexcept { return status_ == pending; }

  /// Asks for the host's turn, which comes when the queue has done with the buffer.
  void map(std::uint64_t bytes) {
    const auto answer = [](WGPUMapAsyncStatus status, WGPUStringView, void* tray, void*) noexcept {
      static_cast<Tray*>(tray)->status_ = status;
    };
    status_ = pending;
    gpu_.call(
        gpu_.api.buffer_map, buffer(), mode_, 0U, bytes,
        WGPUBufferMapCallbackInfo{nullptr, WGPUCallbackMode_AllowSpontaneous, answer, this, {}});
  }
  void unmap() { gpu_.call(gpu_.api.buffer_unmap, buffer()); }

  // These wait for the host's turn, and copy without holding up other threads.
  void write(const std::byte* from, std::uint64_t bytes) {
    std::memcpy(await(gpu_.api.buffer_range, bytes), from, bytes);
  }
  void read(std::byte* to, std::uint64_t skipped, std::uint64_t bytes) {
    const void* start = await(gpu_.api.buffer_const_range, round_up(skipped + bytes, word_bytes));
    std::memcpy(to, static_cast<const std::byte*>(start) + skipped, bytes);
  }

 private:
  static constexpr WGPUMapAsyncStatus pending = WGPUMapAsyncStatus_Force32;

  // A blocking poll would hold the device's lock.
  template <class Pointer>
  Pointer await(Pointer (*range)(WGPUBuffer, std::size_t, std::size_t), std::uint64_t bytes) {
    const auto start = std::chrono::steady_clock::now();
    for (gpu_.poll(); is_busy(); gpu_.poll()) {
      const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
      std::this_thread::sleep_for(
          std::min<std::chrono::nanoseconds>(waited / 16, std::chrono::milliseconds(1)));
    }
    const auto held = gpu_.lock();
    Pointer mapped = status_ == WGPUMapAsyncStatus_Success ? range(buffer(), 0, bytes) : nullptr;
    if (mapped == nullptr) {
      throw plugin::Error(HOIST_FAILED, "wgpuBufferMapAsync: status " + std::to_string(status_));
    }
    return mapped;
  }

  Gpu& gpu_;
  WGPUMapMode mode_;
  // Outlives the buffer, whose release answers a pending request.
  std::atomic<WGPUMapAsyncStatus> status_ = WGPUMapAsyncStatus_Success;
  Owned<WGPUBuffer> buffer_;
};

Staging::Staging(Gpu& gpu) : gpu_(gpu) {}
Staging::~Staging() = default;

void Staging::upload(hoist_place to, const std::byte* from, std::uint64_t bytes) {
  for (std::uint64_t done = 0; done < bytes; done += tray_bytes) {
    const std::uint64_t piece = std::min(bytes - done, tray_bytes);
    auto tray = take(outbound_, WGPUMapMode_Write);
    tray->write(from + done, piece);
    tray->unmap();
    gpu_.copy(Memory::of(to).buffer(), to.offset + done, tray->buffer(), 0, piece);
    tray->map(tray_bytes);
    put_back(outbound_, std::move(tray));
  }
}

void Staging::download(std::byte* to, hoist_place from, std::uint64_t bytes) {
  auto tray = take(inbound_, WGPUMapMode_Read);
  for (std::uint64_t done = 0; done < bytes;) {
    const std::uint64_t skipped = (from.offset + done) % word_bytes;
    const std::uint64_t piece = std::min(bytes - done, tray_bytes - skipped);
    const std::uint64_t whole = round_up(skipped + piece, word_bytes);
    gpu_.copy(tray->buffer(), 0, Memory::of(from).buffer(), from.offset + done - skipped, whole);
    tray->map(whole);
    tray->read(to + done, skipped, piece);
    tray->unmap();
    done += piece;
  }
  put_back(inbound_, std::move(tray));
}

void Staging::clear() {
  const std::lock_guard lock(mutex_);
  outbound_.clear();
  inbound_.clear();
}

std::unique_ptr<Staging::Tray> Staging::take(Trays& trays, WGPUMapMode mode) {
  gpu_.poll();
  const std::lock_guard lock(mutex_);
  if (trays.empty() || (trays.front()->is_busy() && trays.size() < most_trays_in_flight)) {
    return std::make_unique<Tray>(gpu_, mode);
  }
  auto tray = std::move(trays.front());
  trays.pop_front();
  return tray;
}

void Staging::put_back(Trays& trays, std::unique_ptr<Tray> tray) {
  const std::lock_guard lock(mutex_);
  trays.push_back(std::move(tray));
}

}  // namespace hoist::webgpu
