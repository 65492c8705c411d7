#pragma once

#include <atomic>
#include <cstdint>

namespace hoist::sim {

/// What the host has been given and has not released.
struct Ledger {
  using Count = std::atomic<std::int64_t>;

  /// Counts for as long as it lives.
  class Entry {
   public:
    explicit Entry(Count& count) noexcept : count_(count) { ++count_; }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { --count_; }

   private:
    Count& count_;
  };

  Count devices{0};
  Count blocks{0};
  Count pins{0};
  Count streams{0};
  Count timestamps{0};
};

}  // namespace hoist::sim
