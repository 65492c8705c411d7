// What happens before what. Plain values, without a device, a thread or a lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backend/validation/use.hpp"

namespace hoist::backend::validation {

struct Work {
  std::string name;
  std::string backend;
  std::vector<Use> uses;
};

/// For each stream, how many pieces of its work lie before some point.
using Clock = std::map<Id, std::uint64_t>;

/// The work of all streams that the host does not know to have finished, and a vector clock for
/// each stream. Work that the host has seen finish is before all that is yet to be queued, and so
/// is forgotten.
class Order {
 public:
  /// Of work, and of marks, for each stream. Beyond that the oldest counts as finished, which may
  /// hide a fault but cannot invent one.
  static constexpr std::size_t most_pending = 1024;

  /// Valid until the order changes.
  struct Finding {
    const Work& work;
    const Use& use;
  };
  using Test = std::function<bool(const Work&, const Use&)>;

  /// A use that passes the test, in work that the stream, or the host, has not waited for.
  [[nodiscard]] std::optional<Finding> find_concurrent(Id stream, const Test& test) const;
  /// All that the next work of the stream comes after.
  [[nodiscard]] const Clock& clock_of(Id stream) const;
  /// How many pieces of work and marks it holds.
  [[nodiscard]] std::size_t size() const noexcept;

  void open(Id stream);
  /// Its work has finished. From now on, calls that name it do nothing.
  void close(Id stream);

  /// Returns its position in the stream, by which it is withdrawn if it is not queued after all.
  std::uint64_t queue(Id stream, Work work);
  void withdraw(Id stream, std::uint64_t position);
  void mark(Id stream, std::uint64_t tick);
  void follow(Id stream, Id leader, std::uint64_t tick);
  /// The host has seen the stream reach this tick.
  void reach(Id stream, std::uint64_t tick);
  /// The host knows that all this has finished.
  void finish(const Clock& clock);

 private:
  struct Timeline {
    Clock clock;
    std::map<std::uint64_t, Work> pending;  ///< by position
    std::map<std::uint64_t, Clock> marks;   ///< by tick; those not reached
    std::uint64_t reached = 0;
  };

  Timeline* timeline_of(Id stream);

  std::map<Id, Timeline> timelines_;
};

}  // namespace hoist::backend::validation
