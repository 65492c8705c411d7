// Following a long job, and cancelling it.
#pragma once

#include <cstdint>
#include <functional>

namespace hoist {

struct Progress {
  std::uint64_t done_bytes = 0;  ///< never falls
  std::uint64_t total_bytes = 0;

  /// From 0 to 1.
  [[nodiscard]] double share() const noexcept {
    return total_bytes == 0 ? 1
                            : static_cast<double>(done_bytes) / static_cast<double>(total_bytes);
  }
};

/// Called on the thread that started the job, with no lock held: at the start, at the end, and in
/// between about every 50 ms or more often. If it returns false, the job cleans up and throws
/// ErrorCode::cancelled. If it throws, the job cleans up and passes that on.
using OnProgress = std::function<bool(const Progress& progress)>;

}  // namespace hoist
