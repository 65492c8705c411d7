#include "checksum.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>

#include "hoist/cast.hpp"

namespace hoist::cli {
namespace {

constexpr std::uint64_t largest_piece = 2 * mib;

std::span<std::byte> first_bytes(std::vector<std::byte>& storage, std::uint64_t bytes) {
  if (storage.size() < bytes) storage.resize(bytes);
  return std::span(storage).first(bytes);
}

std::uint32_t extend(std::uint32_t crc32, std::span<const std::byte> bytes) {
  return static_cast<std::uint32_t>(
      crc32_z(crc32, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace

std::uint32_t Checksummer::of_stored(const Checkpoint& checkpoint, const TensorInfo& tensor,
                                     DType dtype) {
  std::uint32_t crc32 = 0;
  for (std::uint64_t offset = 0; offset < tensor.bytes; offset += largest_piece) {
    const auto stored = first_bytes(piece_, std::min(largest_piece, tensor.bytes - offset));
    checkpoint.read(tensor, offset, stored);
    if (dtype == tensor.dtype) {
      crc32 = extend(crc32, stored);
    } else {
      const std::size_t count = stored.size() * 8 / bits_of(tensor.dtype);
      const auto converted = first_bytes(converted_, count * bits_of(dtype) / 8);
      cast(stored.data(), tensor.dtype, converted.data(), dtype, count, {.threads = 1});
      crc32 = extend(crc32, converted);
    }
    on_progress_(stored.size());
  }
  return crc32;
}

std::uint32_t Checksummer::of_decoded(const Checkpoint& checkpoint, const TensorInfo& tensor,
                                      const Layout& layout, DType dtype) {
  const Quantization& quantization = *checkpoint.quantization_of(tensor);
  const std::vector<PartInfo> parts = layout.parts(quantization.shape);
  std::vector<std::vector<std::byte>> scales;
  for (const PartInfo& part : std::span(parts).subspan(1)) {
    const TensorInfo& stored = *quantization.companions.at(part.name);
    checkpoint.read(stored, 0, scales.emplace_back(stored.bytes));
  }

  const Granules granules = layout.granules(quantization.shape);
  const std::uint64_t decoded_bytes = bytes_of(dtype, {granules.elements});
  if (decoded_bytes == 0) return 0;
  const std::uint64_t step = std::max<std::uint64_t>(largest_piece / decoded_bytes, 1);
  std::uint32_t crc32 = 0;
  for (std::uint64_t first = 0; first < granules.count; first += step) {
    const std::uint64_t count = std::min(step, granules.count - first);
    const auto stored = first_bytes(piece_, count * granules.bytes);
    const auto decoded = first_bytes(converted_, count * decoded_bytes);
    checkpoint.read(tensor, first * granules.bytes, stored);
    layout.decode({quantization.shape, first, count, stored.data(), {scales.begin(), scales.end()}},
                  decoded.data(), dtype, {.threads = 1, .simd = Simd::portable});
    crc32 = extend(crc32, decoded);
  }
  return crc32;
}

std::uint32_t Checksummer::of_buffer(const Runtime& runtime, const Buffer& buffer,
                                     const Stream& stream) {
  const OperationOptions behind_stream{.after = {runtime.record(stream)}};
  std::uint32_t crc32 = 0;
  for (std::uint64_t offset = 0; offset < buffer.bytes(); offset += largest_piece) {
    const auto piece = first_bytes(piece_, std::min(largest_piece, buffer.bytes() - offset));
    runtime.copy(buffer.slice(offset, piece.size()), piece, behind_stream).wait();
    crc32 = extend(crc32, piece);
    on_progress_(piece.size());
  }
  return crc32;
}

std::string format_checksum(std::uint32_t crc32) { return fmt::format("{:08x}", crc32); }

}  // namespace hoist::cli
