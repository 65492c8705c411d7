#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

namespace hoist::memory {

/// A limit on bytes. What is taken from a budget is also taken from its parent, which is how
/// devices that share the host's RAM stay within it together.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  /// Gives its bytes back when the last copy is destroyed.
  using Receipt = std::shared_ptr<const void>;

  struct Figures {
    std::uint64_t limit;  ///< lowered to what the parent can still give
    std::uint64_t taken;
    std::uint64_t peak;
    bool is_lowered = false;

    [[nodiscard]] std::uint64_t room() const noexcept { return limit - taken; }
  };

  explicit Budget(std::uint64_t limit, std::shared_ptr<Budget> parent = nullptr)
      : parent_(std::move(parent)), own_{limit, 0, 0} {}

  /// Null if there is no room.
  [[nodiscard]] Receipt take(std::uint64_t bytes);
  /// False if more has been taken already.
  [[nodiscard]] bool set_limit(std::uint64_t limit);
  [[nodiscard]] Figures figures() const;

 private:
  std::shared_ptr<Budget> parent_;
  mutable std::mutex mutex_;  // guards own_; taken before the parent's
  Figures own_;
};

}  // namespace hoist::memory
