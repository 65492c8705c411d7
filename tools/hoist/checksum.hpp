#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "hoist/runtime.hpp"

namespace hoist::cli {

/// Computes zlib's CRC-32 of tensors a piece at a time, so that their size does not matter.
class Checksummer {
 public:
  /// `on_progress` is told the size of each piece that it has read.
  explicit Checksummer(std::function<void(std::uint64_t)> on_progress = [](std::uint64_t) {})
      : on_progress_(std::move(on_progress)) {}

  /// Of a tensor in its file, as it would be after a cast to `dtype`.
  std::uint32_t of_stored(const Checkpoint& checkpoint, const TensorInfo& tensor, DType dtype);
  /// Of a quantized weight in its file, as the host decodes it to `dtype`.
  std::uint32_t of_decoded(const Checkpoint& checkpoint, const TensorInfo& tensor,
                           const Layout& layout, DType dtype);
  /// Of device memory, as work queued on `stream` now would find it.
  std::uint32_t of_buffer(const Runtime& runtime, const Buffer& buffer, const Stream& stream);

 private:
  std::function<void(std::uint64_t)> on_progress_;
  std::vector<std::byte> piece_;
  std::vector<std::byte> converted_;
};

/// Eight hexadecimal digits.
std::string format_checksum(std::uint32_t crc32);

}  // namespace hoist::cli
