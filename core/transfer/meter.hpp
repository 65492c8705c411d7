#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>

#include "transfer/gauge.hpp"

namespace hoist::transfer {

/// Times the copies on one device's transfer streams from the host, at no cost to the device.
///
/// The time between two completions is the link's only while nothing else could have delayed it:
/// all copies under way cross that link, and none of them waits for other work.
class Meter {
 public:
  /// One copy, from its issue until this is destroyed.
  class Reading {
   public:
    /// `gauge` is null for work that is held back, or is more than a copy.
    Reading(Meter& meter, Gauge* gauge, std::uint64_t bytes);
    Reading(const Reading&) = delete;
    Reading& operator=(const Reading&) = delete;
    ~Reading();

   private:
    Meter& meter_;
    std::uint64_t bytes_;
    bool is_clean_;
  };

  [[nodiscard]] bool is_busy();

 private:
  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;        // guards all below
  Gauge* gauge_ = nullptr;  // of the clean copies
  unsigned clean_ = 0;
  unsigned others_ = 0;
  Clock::time_point since_;
  bool since_completion_ = false;
};

}  // namespace hoist::transfer
