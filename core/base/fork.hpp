#pragma once

#include <atomic>

namespace hoist {

/// The process in which something was made. The child of a `fork` inherits its memory, but neither
/// its threads nor its driver contexts, so there it must be neither used nor destroyed.
class Birthplace {
 public:
  Birthplace();

  [[nodiscard]] bool is_inherited() const noexcept {
    return generation_ != forks.load(std::memory_order_relaxed);
  }
  void refuse_if_inherited() const {
    if (is_inherited()) refuse();
  }

 private:
  [[noreturn]] static void refuse();

  static inline std::atomic<unsigned> forks{0};  // between the first process and this one
  unsigned generation_ = forks;
};

}  // namespace hoist
