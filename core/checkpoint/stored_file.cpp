#include "checkpoint/stored_file.hpp"

namespace hoist::checkpoint {

void StoredFile::read(std::uint64_t offset, std::span<std::byte> into, Caching caching) const {
  if (caching == Caching::keep && is_worth_caching(offset, into.size())) {
    file_.read(offset, into);
  } else {
    file_.read_around_cache(offset, into);
  }
  file_.require_unchanged();
}

bool StoredFile::is_worth_caching(std::uint64_t offset, std::uint64_t bytes) const {
  if (bytes < least_watched) return true;
  // The ends may have come with a neighbour's read-ahead.
  const std::uint64_t middle = offset + bytes / 2;
  const bool is_cached = file_.is_cached(middle, 1);
  const std::lock_guard lock(mutex_);
  if (!is_cached) return misses_[middle / least_watched]++ % patience == 0;
  misses_.erase(middle / least_watched);
  return true;
}

}  // namespace hoist::checkpoint
