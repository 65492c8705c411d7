#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/fork.hpp"
#include "hoist/model.hpp"
#include "residency/facilities.hpp"
#include "residency/holds.hpp"
#include "residency/idle_watch.hpp"

namespace hoist::residency {

class Model;

/// The models of one runtime.
///
/// One mutex guards all that they do, since a lease of one may evict any other. It is taken before
/// the transfer engine's and the scheduler's, and is never held while waiting for a stream or an
/// operation, since those may end a hold.
class Residency {
 public:
  Residency(HostFacilities host, const config::ResidencySettings& settings);

  [[nodiscard]] const HostFacilities& host() const noexcept { return host_; }
  [[nodiscard]] bool is_smart() const noexcept { return is_smart_; }
  /// In the child of a fork every use throws, and what is let go is leaked.
  [[nodiscard]] const Birthplace& birthplace() const noexcept { return birthplace_; }
  [[nodiscard]] Lock lock() const {
    birthplace_.refuse_if_inherited();
    return Lock(mutex_);
  }

  /// Preparations take turns, so that each may evict what the other has loaded. It is taken before
  /// the lock, and again by a pressure callback that loads a model.
  [[nodiscard]] std::recursive_mutex& preparation_mutex() noexcept { return preparation_mutex_; }

  [[nodiscard]] std::vector<ModelStats> stats() const;
  void unload_all();
  /// Ends its thread.
  void close() noexcept { idle_watch_.stop(); }

  // The rest needs the lock.

  void add(Model& model) { models_.push_back(&model); }
  void remove(const Model& model) noexcept { std::erase(models_, &model); }
  [[nodiscard]] std::span<Model* const> models() const noexcept { return models_; }
  [[nodiscard]] Holds& holds() noexcept { return holds_; }
  [[nodiscard]] IdleWatch& idle_watch() noexcept { return idle_watch_; }

  /// A clock that counts uses of models.
  std::uint64_t tick() noexcept { return ++clock_; }

  /// Frees the host memory of the first victim that has some of the kind and is `idle_since`.
  void clear_host_memory_for(const Model& claimant, bool only_pinned, std::uint64_t idle_since);

 private:
  const HostFacilities host_;
  const bool is_smart_;
  const Birthplace birthplace_{};

  std::recursive_mutex preparation_mutex_;
  mutable std::mutex mutex_;
  std::vector<Model*> models_;
  Holds holds_;
  std::uint64_t clock_ = 0;
  IdleWatch idle_watch_;
};

}  // namespace hoist::residency
