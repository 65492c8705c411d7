#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "hoist/buffer.hpp"
#include "schedule/scheduler.hpp"

namespace hoist::residency {

/// Memory that has been given up but that queued work may still use. Each batch is freed by an
/// operation, since freeing may block. Guarded by the residency's mutex.
class Departures {
 public:
  explicit Departures(schedule::Scheduler& scheduler) : scheduler_(scheduler) {}

  /// `owner` only tells batches apart, and `readers` which streams `after` waits for.
  void add(const void* owner, std::vector<Buffer> memory, std::vector<Operation> after,
           std::vector<const void*> readers);
  /// Host memory, which its users keep alive by themselves.
  void add(std::vector<std::shared_ptr<const void>> host_memory);

  /// Device memory that is still reserved: of one owner, or of all.
  [[nodiscard]] std::uint64_t bytes(const void* owner = nullptr) const noexcept;
  /// The operations that have not ended.
  [[nodiscard]] std::vector<Operation> pending() const;
  [[nodiscard]] bool waits_for(const void* stream) const;

 private:
  using Counter = std::shared_ptr<std::atomic<std::uint64_t>>;
  struct Batch {
    const void* owner;
    Counter bytes;
    Operation operation;
    std::vector<const void*> readers{};
  };

  void submit(const void* owner, Counter bytes, std::shared_ptr<const void> cargo,
              std::vector<Operation> after);

  schedule::Scheduler& scheduler_;
  std::vector<Batch> batches_;
};

}  // namespace hoist::residency
