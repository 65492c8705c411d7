#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace hoist {

class FileWitness;

/// A regular file, open for reading from any number of threads.
class File {
 public:
  /// Follows links. Throws ErrorCode::not_found, or ErrorCode::bad_file for what cannot be opened
  /// or is not a regular file; never waits on a pipe or a device.
  explicit File(std::filesystem::path path);
  /// For writing too. Creates the file if there is none, and leaves one that there is as it is.
  static File for_update(std::filesystem::path path);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  /// As it was when the file was opened.
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }

  /// Fills all of `into`, or throws ErrorCode::io.
  void read(std::uint64_t offset, std::span<std::byte> into) const;
  /// Writes all of `bytes`, or throws ErrorCode::io.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  /// Like `read`, but what is not in the page cache yet stays out of it, where the system allows.
  void read_around_cache(std::uint64_t offset, std::span<std::byte> into) const;
  /// Throws ErrorCode::io if the file has been written since it was opened. After a read, it tells
  /// that the bytes were those of then. To be deleted, renamed or replaced is no change.
  void require_unchanged() const;
  /// Starts to fetch a range into the page cache.
  void read_ahead(std::uint64_t offset, std::uint64_t bytes) const noexcept;
  /// Whether the page cache has all of a range. Linux says yes for any file that the user neither
  /// owns nor may write.
  [[nodiscard]] bool is_cached(std::uint64_t offset, std::uint64_t bytes) const;

 private:
  static constexpr int unopened = -2;

  File();
  File(std::filesystem::path path, int flags);
  /// A second descriptor, with O_DIRECT, opened on first use. Negative if that was refused.
  [[nodiscard]] int direct_descriptor() const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  mutable std::atomic<int> direct_ = unopened;
  std::uint64_t size_ = 0;
  std::unique_ptr<FileWitness> witness_;
};

/// Whether this process may write a file of that size. To try would raise SIGXFSZ, which kills it.
bool may_have_size(std::uint64_t bytes) noexcept;

/// Follows links. False for what does not exist or cannot be examined.
bool is_folder(const std::filesystem::path& path) noexcept;

/// The names in a folder, in no particular order. Throws ErrorCode::bad_file.
std::vector<std::string> list_folder(const std::filesystem::path& folder);

}  // namespace hoist
