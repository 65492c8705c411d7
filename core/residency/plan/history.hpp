#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "residency/plan/pass.hpp"

namespace hoist::residency {

/// Learns the pass from the leases that an application takes, without being told where one ends.
/// It has no clock and no lock. Leases of one group in a row, round the end of the pass too, are
/// one step.
///
/// Positions count through the steps, pass after pass, and only rise. To prefetch, walk from
/// `next()` for at most `steps().size()` positions, and stop at a step that is neither sure nor
/// resident. A new order starts more than a pass beyond all positions of the old one.
class History {
 public:
  using Position = std::uint64_t;
  /// Of a lease of a group that is in no step.
  static constexpr Position nowhere = UINT64_MAX;

  History(std::size_t groups, std::span<const Pass::Step> declared);
  History(History&&) noexcept;
  History& operator=(History&&) noexcept;
  ~History();

  /// The application leased `group`. Returns the step that it took. Allocates only when the order
  /// is in doubt. Unsure steps in a row may be taken in any order, so the result may lie behind
  /// the one before; `next()` never falls.
  Position note(std::size_t group);
  /// The kernels of a lease, for which `note` returned `position`, took this long, stalls left out.
  /// Reports may come late, and for some passes only, but in the order of their leases.
  void measure(Position position, double seconds);

  /// The first step that the application has not passed.
  [[nodiscard]] Position next() const noexcept;
  /// `position` is `next()` or later, and there are steps.
  [[nodiscard]] const Pass::Step& at(Position position) const noexcept;

  /// For Pass::steps. They change only when `revision` does.
  [[nodiscard]] const std::vector<Pass::Step>& steps() const noexcept;
  /// Rises, in `note` or `measure`, when order or compute time has changed enough to plan again.
  [[nodiscard]] std::uint64_t revision() const noexcept;
  /// Whether the compute times are measured ones, rather than those declared.
  [[nodiscard]] bool is_timed() const noexcept;

 private:
  class Learner;
  std::unique_ptr<Learner> learner_;
};

}  // namespace hoist::residency
