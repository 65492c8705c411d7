#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "checkpoint/contents.hpp"
#include "hoist/checkpoint.hpp"

namespace hoist::checkpoint {

/// Where a tensor's bytes begin.
struct Location {
  const File* file = nullptr;
  std::uint64_t offset = 0;
};

/// An open file and the tensors in it that belong to the model.
struct Shard {
  File file;
  std::vector<Entry> entries;
};

/// The tensors of a checkpoint, over all its files. It never changes, so it needs no lock.
class Catalog {
 public:
  /// No name may occur twice.
  Catalog(std::filesystem::path path, std::vector<Shard> shards, std::vector<std::string> warnings);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  [[nodiscard]] std::span<const TensorInfo> tensors() const noexcept { return tensors_; }
  [[nodiscard]] std::span<const std::string> warnings() const noexcept { return warnings_; }
  [[nodiscard]] const TensorInfo* find(std::string_view name) const noexcept;
  /// `tensor` is an element of `tensors()`.
  [[nodiscard]] Location locate(const TensorInfo& tensor) const noexcept;

 private:
  std::filesystem::path path_;
  std::vector<File> files_;
  std::vector<TensorInfo> tensors_;
  std::vector<Location> locations_;  ///< one for each tensor
  std::vector<std::string> warnings_;
};

}  // namespace hoist::checkpoint
