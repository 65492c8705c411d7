#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "backend/stream.hpp"
#include "base/fork.hpp"
#include "config/settings.hpp"
#include "hoist/completion.hpp"
#include "hoist/operation.hpp"
#include "hoist/queue.hpp"
#include "schedule/work.hpp"

namespace hoist::schedule {

class Composite;
class Dispatcher;
using NodePtr = std::shared_ptr<Node>;

/// Runs operations on host threads and issues them to streams, by priority, as their dependencies
/// allow. Its mutex is the last in the lock order: no work runs, and none is destroyed, under it.
///
/// Only the waits, and submitting for the application, can block or run work on the calling thread.
/// The rest may be called under any lock, though `cancel` destroys its own operation's work.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  using HostWork = schedule::HostWork;
  using DeviceWork = schedule::DeviceWork;

  Scheduler(unsigned host_threads, const config::SchedulerSettings& settings);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  void attach(std::shared_ptr<backend::Stream> compute,
              std::span<const std::shared_ptr<backend::Stream>> transfer);

  // Hoist's own operations. With `whole`, one is a part of that. One that declares memory is a copy
  // for the application, which counts towards the limit of a queue and may be cleared from it.
  Operation submit(HostWork work, const OperationOptions& options, Composite* whole = nullptr);
  /// `kept` is let go when it ends, even if a stuck device never lets `work` return.
  Operation submit(const backend::Device& device, backend::Stream::Purpose purpose, DeviceWork work,
                   const OperationOptions& options, Composite* whole = nullptr,
                   std::shared_ptr<const void> kept = nullptr);
  /// An operation made of others. `start` runs on a host thread once the dependencies are met for
  /// `domain`, and parts may be added for as long as the Composite lives.
  Operation compose(backend::Domain domain, std::function<void(std::shared_ptr<Composite>)> start,
                    const OperationOptions& options);
  /// One without parts, which ends when the application says so.
  Operation defer(std::function<void(Completion)> start, const OperationOptions& options);
  Operation barrier(std::span<const Operation> after);
  /// An operation for all that the stream holds now. A failure of the stream is in the operation.
  Operation record(const std::shared_ptr<backend::Stream>& stream);

  // The application's operations, which wait for room in their queue.
  Operation post(HostWork&& work, const OperationOptions& options);
  Operation post(const backend::Device& device, DeviceWork work, const OperationOptions& options);
  Operation post(std::string_view device_type, DeviceWork work, const OperationOptions& options,
                 const MoveCost& cost);
  Operation then(const NodePtr& node, std::function<void(std::exception_ptr)> callback);
  /// If this thread is issuing an operation to `stream`, makes what `function` throws fail that.
  static HostWork blame_issuer(const backend::Stream& stream, HostWork function);

  /// Makes later work on `stream` wait for an operation. Blocks only until that is issued, if they
  /// share a domain. Throws its error. False if the time passed first.
  bool order(backend::Stream& stream, Node& node, std::optional<Seconds> timeout = std::nullopt);
  /// False if the time passed first. Without a timeout, both throw if they are called by a function
  /// on a stream and the operation is behind that function.
  bool await(Node& node, std::optional<Seconds> timeout = std::nullopt);
  /// For any other wait, which must not throw. A host operation that blocks lends its place to
  /// another, since that may be what it is waiting for.
  void while_blocked(const std::function<void()>& wait);
  /// Calls `retry` as the application's present operations on a device end, until it succeeds, none
  /// is left, or none has ended for two seconds. It steps nothing.
  void retry_as_operations_end(const backend::Device& device, const std::function<bool()>& retry);
  /// Whether any operation has not ended.
  bool is_busy();
  bool cancel(const NodePtr& node);
  /// Cancels it, or if it is a composite that has started, the parts that have not.
  void cut_short(const Operation& operation);
  /// Lends a priority to an operation and all that it waits for. Never lowers one.
  void raise(const Operation& operation, std::uint8_t priority);
  bool step();

  Queue host_queue();
  Queue queue(const backend::Device& device);
  Queue queue(std::string_view device_type);

  /// In the child of a fork all else throws, and the scheduler must not be destroyed.
  [[nodiscard]] bool is_inherited() const noexcept { return birthplace_.is_inherited(); }
  /// From now on, what has not started is cancelled.
  void stop();
  /// Stops, waits for the rest, and ends the threads.
  void shut_down();

 private:
  friend class Composite;
  friend class hoist::Queue;
  class Admission;

  [[nodiscard]] Dispatcher& dispatcher() const {
    birthplace_.refuse_if_inherited();
    return *dispatcher_;
  }

  const Birthplace birthplace_;
  const std::size_t queue_limit_;
  const std::unique_ptr<Dispatcher> dispatcher_;
};

/// The right to add parts to a composite operation, which is issued when they all are and this is
/// gone.
class Composite {
 public:
  explicit Composite(NodePtr node);
  Composite(const Composite&) = delete;
  Composite& operator=(const Composite&) = delete;
  ~Composite();

  [[nodiscard]] Scheduler& scheduler() const noexcept;
  [[nodiscard]] std::uint64_t id() const noexcept;
  /// It rises when something more urgent waits for the whole, and the parts rise with it.
  [[nodiscard]] std::uint8_t priority() const noexcept;
  /// What a part that touches the memory of the whole must go after.
  [[nodiscard]] const std::vector<Operation>& after() const noexcept;

  /// Whether further parts would be in vain.
  [[nodiscard]] bool has_failed() const;
  void fail(const std::exception_ptr& error);

 private:
  friend class Scheduler;
  NodePtr node_;
};

}  // namespace hoist::schedule
