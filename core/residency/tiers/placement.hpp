#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/operation.hpp"
#include "residency/weights/patching.hpp"

namespace hoist::residency {

/// Operations that use some memory. One that has ended is no reason to wait, even if it failed.
class Users {
 public:
  void add(const Operation& operation) {
    std::erase_if(operations_, has_ended);
    if (!has_ended(operation)) operations_.push_back(operation);
  }
  void add(const std::vector<Operation>& operations) {
    for (const Operation& operation : operations) add(operation);
  }
  void append_to(std::vector<Operation>& after) const {
    for (const Operation& operation : operations_) {
      if (!has_ended(operation)) after.push_back(operation);
    }
  }

  static bool has_ended(const Operation& operation) {
    return operation.state() >= OperationState::done;
  }

 private:
  std::vector<Operation> operations_;
};

/// A run of bytes on the device. Guarded by the residency's mutex, except that its slabs do not
/// change while it is held.
struct Placement {
  enum class Kind : std::uint8_t {
    home,       ///< the resident start of a unit
    visit,      ///< the rest of a unit, for now
    factors,    ///< of `contents`
    workspace,  ///< where one lease decodes
    scratch,    ///< where loads widen
  };
  struct Slab {
    std::uint64_t begin;
    Buffer buffer;
  };

  Kind kind;
  Bounds bounds;
  std::size_t unit = 0;
  std::vector<Slab> slabs{};  ///< none before it has memory, and after it has lost it
  bool in_arena = false;

  PatchingPtr contents{};
  bool is_filled = false;  ///< with `contents`, once `loads` are done
  std::vector<Operation> loads{};
  std::uint8_t load_priority = 0;
  bool may_cancel = false;  ///< nothing else waits for its loads
  /// Others that must finish before it is overwritten. Outside an arena, leases are not among them.
  Users users{};

  unsigned holds = 0;
  bool is_awaited = false;  ///< by a try that timed out, so only a lease that blocks overwrites it
  std::uint64_t last_lease = 0;
  std::uint64_t wanted_before = 0;    ///< one past the position that it was prefetched for
  std::uint64_t uncounted_bytes = 0;  ///< what its loads move, until that has been counted

  [[nodiscard]] std::uint64_t begin() const noexcept { return bounds.front(); }
  [[nodiscard]] std::uint64_t end() const noexcept { return bounds.back(); }
  [[nodiscard]] std::uint64_t bytes() const noexcept { return end() - begin(); }
  [[nodiscard]] bool exists() const noexcept { return !slabs.empty(); }
  [[nodiscard]] bool has_weights() const noexcept { return kind <= Kind::visit; }
  [[nodiscard]] bool is_loaded() const noexcept { return kind <= Kind::factors; }
  /// Whether it is meant for an arena.
  [[nodiscard]] bool is_passing() const noexcept {
    return kind == Kind::visit || kind == Kind::workspace;
  }

  /// A range that no bound falls inside, or that lies in one slab.
  [[nodiscard]] Buffer slice(std::uint64_t offset, std::uint64_t count) const {
    const Slab& slab = *(std::ranges::upper_bound(slabs, offset, {}, &Slab::begin) - 1);
    return slab.buffer.slice(offset - slab.begin, count);
  }
  [[nodiscard]] bool has_failed() const {
    return std::ranges::any_of(
        loads, [](const Operation& load) { return load.state() > OperationState::done; });
  }
  /// Makes it empty, so that it is loaded again.
  void forget_failure() {
    users.add(std::exchange(loads, {}));
    is_filled = false;
    uncounted_bytes = 0;
  }
  /// All that must finish before it is overwritten.
  void append_users_to(std::vector<Operation>& after) const {
    users.append_to(after);
    for (const Operation& load : loads) {
      if (!Users::has_ended(load)) after.push_back(load);
    }
  }
};

using PlacementPtr = std::shared_ptr<Placement>;

}  // namespace hoist::residency
