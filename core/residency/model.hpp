#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "backend/stream.hpp"
#include "residency/blueprint.hpp"
#include "residency/store.hpp"
#include "residency/venue.hpp"

namespace hoist::residency {

class Model;
using StreamPtr = std::shared_ptr<backend::Stream>;

/// Keeps a group in its place. A lease and all the weights taken from it share one.
class Hold {
 public:
  Hold(std::shared_ptr<Model> model, const StreamPtr& stream)
      : model_(std::move(model)), streams_{stream} {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold();

  [[nodiscard]] Model& model() const noexcept { return *model_; }
  [[nodiscard]] const Placement& placement() const noexcept { return *placement_; }

 private:
  friend class Model;
  std::shared_ptr<Model> model_;
  PlacementPtr placement_;
  // Guarded by the model's mutex.
  std::vector<StreamPtr> streams_;
  std::thread::id lessee_ = std::this_thread::get_id();  // nobody, once only weights are left
};

/// Carries a blueprint out: follows the application through the pass, loads ahead of it as far as
/// the ring allows, and grants leases.
///
/// Lock order: this mutex, then the transfer engine's, then the scheduler's. It is never held while
/// waiting for a stream or an operation, since those may end a hold.
class Model : public std::enable_shared_from_this<Model> {
 public:
  Model(Blueprint blueprint, Venue venue, bool prefetches);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  [[nodiscard]] const Blueprint& blueprint() const noexcept { return blueprint_; }
  [[nodiscard]] ModelStats stats() const;

  std::shared_ptr<Hold> lease(std::size_t group, const StreamPtr& stream);
  void extend(Hold& hold, const StreamPtr& stream);
  /// The lease is over, though weights may keep the hold.
  void end_lease(Hold& hold);

 private:
  friend class Hold;
  using Lock = std::unique_lock<std::mutex>;

  void require_own(const backend::Stream& stream) const;
  void release(Hold& hold) noexcept;
  void step_to(std::size_t group);
  void prefetch();
  PlacementPtr obtain(Lock& lock, std::size_t group);
  void evict(Lock& lock, const PlacementPtr& victim);
  void announce_change();
  [[nodiscard]] bool others_can_release() const;
  [[nodiscard]] bool any_outlived() const;
  void drain_held_streams(Lock& lock);
  [[noreturn]] void refuse(std::size_t group) const;

  const Blueprint blueprint_;
  const Venue venue_;
  const bool prefetches_;

  mutable std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  Store store_;
  std::vector<const Hold*> holds_;
  std::vector<std::thread::id> waiting_;
  unsigned evictions_ = 0;
  std::uint64_t leases_outlived_ = 0;  // by their weights
  // Steps count through the order, pass after pass.
  std::uint64_t step_ = 0;   // the next that the application should take
  std::uint64_t ahead_ = 0;  // the next to prefetch
  ModelStats stats_;
};

}  // namespace hoist::residency
