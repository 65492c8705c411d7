#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace hoist::memory {

/// A limit on bytes. What is taken from a budget is also taken from its parent, which is how
/// devices that share the host's RAM stay within it together.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  /// Gives its bytes back when the last copy is destroyed.
  using Receipt = std::shared_ptr<const void>;

  /// Holds receipts for memory that nobody uses.
  class Cache {
   public:
    /// Gives up at least that much if it can, without waiting for a stream, and returns how much.
    virtual std::uint64_t release(std::uint64_t bytes) = 0;

   protected:
    ~Cache() = default;
  };

  struct Figures {
    std::uint64_t limit;  ///< lowered to what the parent can still give
    std::uint64_t taken;
    std::uint64_t peak;
    bool is_lowered = false;

    [[nodiscard]] std::uint64_t room() const noexcept { return limit > taken ? limit - taken : 0; }
  };

  explicit Budget(std::uint64_t limit, std::shared_ptr<Budget> parent = nullptr)
      : parent_(std::move(parent)), own_{limit, 0, 0} {}

  /// Null if there is no room.
  [[nodiscard]] Receipt take(std::uint64_t bytes) { return take(bytes, false); }
  /// Counts the bytes even if that passes the limit.
  [[nodiscard]] Receipt overdraw(std::uint64_t bytes) { return take(bytes, true); }
  /// False if more has been taken already.
  [[nodiscard]] bool set_limit(std::uint64_t limit);
  [[nodiscard]] Figures figures() const;
  /// Rises whenever room may have grown.
  [[nodiscard]] std::uint64_t epoch() const noexcept {
    return epoch_.load(std::memory_order_acquire) + (parent_ ? parent_->epoch() : 0);
  }

  /// Notes a cache that draws on this budget, and so on its parent.
  void add_cache(const std::weak_ptr<Cache>& cache);
  /// Has the caches release what stands in the way of taking that much.
  void make_room(std::uint64_t bytes);

 private:
  Receipt take(std::uint64_t bytes, bool may_overdraw);
  [[nodiscard]] std::uint64_t shortfall(std::uint64_t bytes) const;

  std::shared_ptr<Budget> parent_;
  std::atomic<std::uint64_t> epoch_{0};
  mutable std::mutex mutex_;  // guards all below; taken before the parent's
  Figures own_;
  std::vector<std::weak_ptr<Cache>> caches_;
};

}  // namespace hoist::memory
