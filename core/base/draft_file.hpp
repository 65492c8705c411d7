#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace hoist {

/// A file that takes its place only when it is complete and on disk. Until then it has no name, so
/// even a kill leaves nothing behind; on a file system that cannot do that, it has a hidden one.
class DraftFile {
 public:
  /// Starts as `size` zeros. Throws ErrorCode::not_found without a folder for `path`,
  /// ErrorCode::invalid_argument if it may not be written, and ErrorCode::io without room.
  DraftFile(const std::filesystem::path& path, std::uint64_t size);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  /// Throws ErrorCode::io.
  void write(std::uint64_t offset, std::span<const std::byte> bytes);
  /// Replaces what is at the path: a link itself, not what it leads to. Throws ErrorCode::io.
  void commit();

 private:
  explicit DraftFile(std::filesystem::path path);

  void create();
  void reserve();
  [[noreturn]] void give_up(int error) const;

  std::filesystem::path path_;
  std::filesystem::path folder_;
  std::filesystem::path hidden_;  ///< the draft's name, while it has one
  std::uint64_t size_ = 0;
  int descriptor_ = -1;
};

/// Whether both paths lead to one file.
bool is_same_file(const std::filesystem::path& left, const std::filesystem::path& right) noexcept;

}  // namespace hoist
