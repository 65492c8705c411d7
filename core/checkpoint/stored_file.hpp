#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <unordered_map>
#include <utility>

#include "base/file.hpp"
#include "hoist/checkpoint.hpp"

namespace hoist::checkpoint {

/// A file of a checkpoint. It notices ranges that the page cache loses between reads, and reads
/// those around it: filling the cache costs several times the processor time, for nothing.
class StoredFile {
 public:
  /// Smaller reads always go through the cache.
  static constexpr std::uint64_t least_watched = std::uint64_t{256} << 10;
  /// A lost range is offered to the cache again once in so many reads, in case it has room by then.
  static constexpr unsigned patience = 32;

  explicit StoredFile(File file) noexcept : file_(std::move(file)) {}

  [[nodiscard]] const File& file() const noexcept { return file_; }
  /// Gives the bytes that the file had when it was opened, or throws ErrorCode::io.
  void read(std::uint64_t offset, std::span<std::byte> into, Caching caching) const;

 private:
  [[nodiscard]] bool is_worth_caching(std::uint64_t offset, std::uint64_t bytes) const;

  File file_;
  mutable std::mutex mutex_;  // guards misses_
  /// How many reads in a row did not find a range cached, by its middle over `least_watched`.
  mutable std::unordered_map<std::uint64_t, unsigned> misses_;
};

}  // namespace hoist::checkpoint
