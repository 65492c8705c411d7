#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <system_error>
#include <utility>

#include "base/file.hpp"
#include "hoist/checkpoint.hpp"

namespace hoist::transfer {

/// Bytes on disk that a view refers to: a whole file, or one tensor of a checkpoint.
class Stored {
 public:
  explicit Stored(File file) : path_(file.path()), file_(std::move(file)) {}
  /// A file that is only asked about, and so is not opened.
  explicit Stored(std::filesystem::path path) : path_(std::move(path)) {}
  Stored(Checkpoint checkpoint, const TensorInfo& tensor)
      : path_(checkpoint.path()), checkpoint_(std::move(checkpoint)), tensor_(&tensor) {}

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  /// Whether offsets into the two mean the same bytes.
  [[nodiscard]] bool is_same_as(const Stored& other) const {
    std::error_code ignored;
    return file_ && other.file_ && std::filesystem::equivalent(path_, other.path_, ignored);
  }
  [[nodiscard]] std::uint64_t size() const noexcept {
    return file_ ? file_->size() : tensor_->bytes;
  }

  void read(std::uint64_t offset, std::span<std::byte> into) const {
    file_ ? file_->read(offset, into) : checkpoint_->read(*tensor_, offset, into);
  }
  /// Only to a file that was opened for it.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const {
    file_->write(offset, bytes);
  }

 private:
  std::filesystem::path path_;
  std::optional<File> file_;
  std::optional<Checkpoint> checkpoint_;
  const TensorInfo* tensor_ = nullptr;
};

}  // namespace hoist::transfer
