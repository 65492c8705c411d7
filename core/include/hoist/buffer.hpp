#pragma once

#include <cstdint>
#include <memory>

#include "hoist/device_info.hpp"
#include "hoist/export.hpp"

namespace hoist {

namespace backend {
class Memory;
}

/// A range of device memory. Copies and slices share it, and it is freed after the last of them.
/// Copies and kernels queued through Hoist keep it alive. Work queued through its native handle
/// does not, unless it is on the stream that the buffer was allocated for: see Stream::keep.
class HOIST_API Buffer {
 public:
  Buffer() = default;

  [[nodiscard]] std::uint64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] Buffer slice(std::uint64_t offset, std::uint64_t bytes) const;
  [[nodiscard]] Native native() const noexcept;

  /// The address, on a device whose memory has addresses; else throws ErrorCode::unsupported.
  template <class T = void>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(address());
  }

 private:
  friend struct Access;
  Buffer(std::shared_ptr<backend::Memory> memory, std::uint64_t offset,
         std::uint64_t bytes) noexcept
      : memory_(std::move(memory)), offset_(offset), bytes_(bytes) {}
  [[nodiscard]] void* address() const;

  std::shared_ptr<backend::Memory> memory_;  // null if empty
  std::uint64_t offset_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace hoist
