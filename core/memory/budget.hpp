#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "base/trace/recorder.hpp"

namespace hoist::memory {

/// Whether a call may wait for streams. If so, its caller holds no lock.
enum class Wait : bool { no, yes };

/// A limit on bytes. What is taken from a budget is also taken from its parent, which is how
/// devices that share the host's RAM stay within it together.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  /// Gives its bytes back when the last copy is destroyed.
  using Receipt = std::shared_ptr<const void>;

  /// Holds receipts for memory that nobody uses.
  class Cache {
   public:
    /// What it could give up, at the latest once streams have caught up.
    [[nodiscard]] virtual std::uint64_t releasable() noexcept = 0;
    /// Gives up at least that much if it can, and returns how much.
    virtual std::uint64_t release(std::uint64_t bytes, Wait wait) = 0;

   protected:
    ~Cache() = default;
  };

  struct Figures {
    std::uint64_t limit;  ///< lowered to what the parent can still give
    std::uint64_t taken;
    std::uint64_t peak;
    bool is_lowered;
  };

  explicit Budget(std::uint64_t limit, std::shared_ptr<Budget> parent = nullptr);

  /// Null if too little is untaken.
  [[nodiscard]] Receipt take(std::uint64_t bytes);
  /// Call it when a receipt has become memory, so that the peak leaves out what a driver refused.
  void note_peak();
  /// False if more has been taken already.
  [[nodiscard]] bool set_limit(std::uint64_t limit);
  /// The same whatever has been taken. Nothing more is granted until enough has come back.
  void impose(std::uint64_t limit);
  /// Its own, whatever the parent can give.
  [[nodiscard]] std::uint64_t limit() const noexcept { return limit_; }
  [[nodiscard]] Figures figures() const;
  /// From now on, traces have what is taken as a counter, and the limit too if that has a name.
  void show(const std::shared_ptr<trace::Recorder>& recorder, std::string_view device,
            std::string_view taken, std::string_view limit = {});

  /// What `take` would grant now. Takes no lock.
  [[nodiscard]] std::uint64_t untaken() const noexcept;
  /// What it would grant after `make_room`.
  [[nodiscard]] std::uint64_t room() const;
  /// Has the caches release what stands in the way of taking that much, if that can be enough.
  void make_room(std::uint64_t bytes, Wait wait);
  /// Notes a cache that draws on this budget, and so on its parent.
  void add_cache(const std::weak_ptr<Cache>& cache);

 private:
  [[nodiscard]] std::uint64_t own_untaken() const noexcept;
  [[nodiscard]] std::vector<std::shared_ptr<Cache>> caches() const;
  void update_levels() noexcept;

  std::shared_ptr<Budget> parent_;

  mutable std::mutex mutex_;  // guards changes to all below; taken before the parent's
  std::atomic<std::uint64_t> limit_;
  std::atomic<std::uint64_t> taken_{0};
  std::uint64_t peak_ = 0;
  std::vector<std::weak_ptr<Cache>> caches_;
  std::optional<trace::Level> taken_level_;
  std::optional<trace::Level> limit_level_;
};

}  // namespace hoist::memory
