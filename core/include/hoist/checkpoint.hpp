#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "hoist/dtype.hpp"
#include "hoist/export.hpp"

namespace hoist {

namespace checkpoint {
class Catalog;
}

/// A tensor as it is stored.
struct TensorInfo {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  std::uint64_t bytes = 0;
};

/// The weights of a model on disk. Opening reads and checks only the headers. Copies share the
/// open files, and every member may be called from any thread.
class HOIST_API Checkpoint {
 public:
  /// `path` is a safetensors file, a shard index, or a folder holding one. Throws
  /// ErrorCode::not_found or ErrorCode::bad_file.
  static Checkpoint open(const std::filesystem::path& path);

  /// The file or index that was opened.
  [[nodiscard]] const std::filesystem::path& path() const noexcept;
  /// In natural order of their names. References stay valid while any copy of this object lives.
  [[nodiscard]] std::span<const TensorInfo> tensors() const noexcept;
  /// Null if there is no such tensor.
  [[nodiscard]] const TensorInfo* find(std::string_view name) const noexcept;
  /// Oddities that did not stop the checkpoint from opening.
  [[nodiscard]] std::span<const std::string> warnings() const noexcept;

  /// Fills `into` with stored bytes of one of `tensors()`, starting `offset` bytes into it. Throws
  /// ErrorCode::io if the file no longer has them.
  void read(const TensorInfo& tensor, std::uint64_t offset, std::span<std::byte> into) const;

 private:
  explicit Checkpoint(std::shared_ptr<const checkpoint::Catalog> catalog) noexcept;
  std::shared_ptr<const checkpoint::Catalog> catalog_;
};

}  // namespace hoist
