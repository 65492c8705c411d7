#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/intrusive/list_hook.hpp>
#include <boost/intrusive/set_hook.hpp>

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "hoist/error.hpp"
#include "hoist/operation.hpp"
#include "schedule/work.hpp"

namespace hoist::schedule {

class ReadyQueue;
class Scheduler;
struct Station;
struct Target;
using NodePtr = std::shared_ptr<Node>;

/// Why an operation was not done. Its dependents share it.
struct Failure {
  Failure(std::exception_ptr cause, bool is_cancellation)
      : error(std::move(cause)), cancelled(is_cancellation), seen(is_cancellation) {}

  static std::shared_ptr<Failure> cancellation(const std::string& reason) {
    return std::make_shared<Failure>(std::make_exception_ptr(Error(ErrorCode::cancelled, reason)),
                                     true);
  }

  const std::exception_ptr error;
  const bool cancelled;
  std::atomic<bool> seen;  ///< the application knows of it
};

/// What one operation wants of another.
enum class Bond : std::uint8_t {
  result,   ///< named in `after`: waits for its end, and shares its failure
  outcome,  ///< a callback: waits for its end
  data,     ///< reads what it writes: waits until it has retired, and shares its failure
  order,    ///< overwrites what it uses: waits until it has retired
};

/// What a plain host operation does without.
struct Details {
  DeviceWork issue;
  std::shared_ptr<const void> kept;  ///< let go when it ends, even if `issue` never returns
  std::vector<Region> reads;
  std::vector<Region> writes;
  std::vector<Operation> after;  ///< for the parts of a composite

  /// A dependency in the same domain is met once it is issued; any other, once it has ended.
  backend::Domain domain;
  /// Until it is issued, the points that it must follow; then, those that others must.
  std::vector<backend::Fence> fences;
  std::vector<backend::Fence> followed;  ///< what its stream was told to wait for

  /// The device that it was issued to, or those that a transfer involves.
  std::vector<Station*> stations;
  /// If it is aimed at a type, the time to bring its data to each of that type's lanes.
  std::vector<Seconds> move_costs;
};

using LineHook =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;
using LateHook =
    boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>,
                                    boost::intrusive::optimize_size<true>>;

/// An operation as the scheduler sees it. Guarded by the scheduler's mutex, except that `state` and
/// `priority` may be read without it, and so may `failure` once it has ended.
///
/// It *ends* when its outcome is public, and *retires* when, besides, nothing behind it is under
/// way. The two coincide unless it is cancelled.
struct Node : LateHook, LineHook {
  enum class Kind : std::uint8_t { barrier, host, callback, composite, device };

  struct Edge {
    Node* dependent;
    std::uint32_t slot;  ///< in its `dependencies`
    Bond bond;
    bool met;
  };

  Node(std::shared_ptr<Scheduler> owner, Kind its_kind, std::uint8_t its_priority) noexcept
      : scheduler(std::move(owner)), priority(its_priority), kind(its_kind) {}

  std::shared_ptr<Scheduler> scheduler;
  std::uint64_t id = 0;
  std::int64_t turn = 0;  ///< its place among equal priorities; a part has that of its whole

  std::atomic<std::uint8_t> priority;
  std::atomic<OperationState> state{OperationState::waiting};
  const Kind kind;
  /// The application asked for it, so it counts in a queue's length and can be cleared.
  bool is_public = false;
  bool is_transfer = false;  ///< a whole copy or load, which counts at each of its `stations`
  /// Its outcome is fixed, and it ends as soon as its captures have been destroyed.
  bool concluded = false;
  bool retired = false;
  bool is_late = false;  ///< where its queue keeps it
  bool awaited = false;  ///< a thread may be blocked on it

  std::uint32_t seat = 0;     ///< among the graph's live operations
  std::uint32_t unmet = 1;    ///< dependencies not met, plus one while more may be added
  std::uint32_t unended = 1;  ///< dependencies still under way, plus one for its own work

  Target* target = nullptr;     ///< null for a barrier
  ReadyQueue* queue = nullptr;  ///< the one that it is in
  HostWork work;
  std::unique_ptr<Details> details;
  std::shared_ptr<Failure> failure;

  boost::container::small_vector<Edge, 2> dependents;
  boost::container::small_vector<Node*, 2> dependencies;  ///< null once no longer waited for

  [[nodiscard]] std::uint8_t urgency() const noexcept {
    return priority.load(std::memory_order_relaxed);
  }
  void become(OperationState next) noexcept { state.store(next, std::memory_order_release); }
  [[nodiscard]] bool has_started() const noexcept { return state > OperationState::ready; }
  [[nodiscard]] bool has_ended() const noexcept { return state >= OperationState::done; }
  [[nodiscard]] bool can_be_cancelled() const noexcept { return !concluded && !has_started(); }
  /// Whether some dependency that was met by being issued is still under way.
  [[nodiscard]] bool follows() const noexcept { return unended > 1; }

  [[nodiscard]] backend::Domain domain() const noexcept {
    return details ? details->domain : backend::Domain{};
  }
  /// Whether a stream in this domain can be made to wait for it.
  [[nodiscard]] bool can_lead(backend::Domain follower) const noexcept {
    return follower && state == OperationState::issued && !failure && follower == domain();
  }

  /// The first failure stands.
  void fail(const std::shared_ptr<Failure>& cause) {
    if (cause && !failure && !concluded) failure = cause;
  }
  void fail(const std::exception_ptr& error) {
    if (error) fail(std::make_shared<Failure>(error, false));
  }
  /// Its error, which the application is about to see.
  [[nodiscard]] std::exception_ptr report() const noexcept {
    if (!failure) return nullptr;
    failure->seen = true;
    return failure->error;
  }

  [[nodiscard]] bool has_captures() const noexcept {
    return work || (details && (details->issue || details->kept || has_regions()));
  }
  [[nodiscard]] bool has_regions() const noexcept {
    return details && !(details->reads.empty() && details->writes.empty());
  }
  /// Runs the application's destructors, so never under the mutex.
  void drop_captures() noexcept {
    work = nullptr;
    if (!details) return;
    details->issue = nullptr;
    details->kept = nullptr;
    details->reads.clear();
    details->writes.clear();
    details->after.clear();
  }
};

}  // namespace hoist::schedule
