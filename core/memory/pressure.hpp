#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace hoist::memory {

/// The functions through which the application gives up memory of its own.
class PressureCallbacks {
 public:
  using Callback = std::function<void(std::uint64_t bytes)>;

  /// The callback stays until the result is destroyed, which waits for a call on another thread.
  [[nodiscard]] std::shared_ptr<const void> add(Callback callback);
  /// Calls each one, unless this thread is already inside one. False if none was called.
  bool call(std::uint64_t bytes);

 private:
  class Entry;

  std::mutex mutex_;  // guards entries_
  std::vector<std::weak_ptr<Entry>> entries_;
};

}  // namespace hoist::memory
