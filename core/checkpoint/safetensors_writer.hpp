#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/draft_file.hpp"
#include "hoist/checkpoint.hpp"
#include "hoist/progress.hpp"

namespace hoist::checkpoint {

/// Writes a safetensors file a piece at a time, in any order. Bytes that are never written are
/// zero, and the file appears only on `commit`. It throws what DraftFile does.
class SafetensorsWriter {
 public:
  /// Throws ErrorCode::unsupported for what the format or Hoist's reader would not take.
  SafetensorsWriter(const std::filesystem::path& path, std::vector<TensorInfo> tensors,
                    const Metadata& metadata);

  [[nodiscard]] std::uint64_t file_bytes() const noexcept { return outline_.file_bytes(); }
  [[nodiscard]] Progress progress() const noexcept { return {written_, outline_.data_bytes}; }

  /// `offset` counts from the start of the tensor.
  void write(const std::string& tensor, std::uint64_t offset, std::span<const std::byte> bytes);
  void commit() { file_.commit(); }

 private:
  struct Outline {
    std::string header;  ///< with its length before it and padding behind
    std::unordered_map<std::string, std::uint64_t> offsets;  ///< from the end of the header
    std::uint64_t data_bytes = 0;

    [[nodiscard]] std::uint64_t file_bytes() const noexcept { return header.size() + data_bytes; }
  };

  static Outline outline_of(const std::filesystem::path& path, std::vector<TensorInfo> tensors,
                            const Metadata& metadata);

  Outline outline_;
  DraftFile file_;
  std::uint64_t written_ = 0;
};

}  // namespace hoist::checkpoint
