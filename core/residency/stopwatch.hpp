#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/timestamp.hpp"

namespace hoist::residency {

/// Times the kernels of leases by the device's clock, without waiting for it. A lap runs from the
/// arrival of a lease's weights to its end or to the next lease, so stalls are left out.
///
/// Stamping a stream may end holds, so no lock is held when it is called. A stream that fails only
/// loses laps: its users will hear of that.
class Stopwatch {
 public:
  struct Lap {
    std::uint64_t position;
    double seconds;
  };

  [[nodiscard]] bool is_in_use() const noexcept { return is_in_use_; }
  void start(const std::shared_ptr<backend::Stream>& stream, std::uint64_t position) noexcept;
  /// Ends the lap that is running, if there is one and it is of this position.
  void stop(std::optional<std::uint64_t> position = std::nullopt) noexcept;
  /// The laps that the device has finished since the last call, in order.
  std::vector<Lap> read() noexcept;

 private:
  struct Stamps {
    std::uint64_t position = 0;
    std::shared_ptr<backend::Stream> stream;
    std::shared_ptr<const backend::Timestamp> start;
    std::shared_ptr<const backend::Timestamp> end;
  };
  std::optional<Stamps> take_finished();

  std::atomic<bool> is_in_use_{false};
  std::mutex mutex_;  // guards all below
  std::optional<Stamps> running_;
  std::deque<Stamps> stopped_;
};

}  // namespace hoist::residency
