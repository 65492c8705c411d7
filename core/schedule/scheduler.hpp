#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include "backend/stream.hpp"
#include "hoist/operation.hpp"
#include "schedule/graph.hpp"
#include "schedule/queues.hpp"
#include "schedule/workers.hpp"

namespace hoist::schedule {

class Composite;

/// How long bytes take to reach a device from another, or from the host if `from` is null.
using MoveCost = std::function<Seconds(const backend::Device* from, const backend::Device& to,
                                       std::uint64_t bytes)>;

/// Runs operations on host threads and issues them to streams, by priority, as their dependencies
/// allow. Its mutex is the last in the lock order: no work runs, and none is destroyed, under it.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  using HostWork = std::function<void()>;
  using DeviceWork = std::function<void(const Site&)>;

  /// `depth` is how many operations a stream is given at a time. Work that a driver holds cannot
  /// be overtaken, so it is small.
  Scheduler(unsigned host_threads, unsigned depth) : host_threads_(host_threads), depth_(depth) {}

  void attach(std::shared_ptr<backend::Stream> compute,
              std::span<const std::shared_ptr<backend::Stream>> transfer);

  /// With `whole`, the operation is a part of that one.
  Operation submit(HostWork work, const OperationOptions& options, Composite* whole = nullptr);
  Operation submit(const backend::Device& device, backend::Stream::Purpose purpose, DeviceWork work,
                   const OperationOptions& options, Composite* whole = nullptr);
  Operation submit(std::string_view device_type, DeviceWork work, const OperationOptions& options);
  /// An operation made of others. `start` runs on a host thread once the dependencies are met for
  /// `domain`, and parts may be added for as long as the Composite lives.
  Operation compose(backend::Domain domain, std::function<void(std::shared_ptr<Composite>)> start,
                    const OperationOptions& options);
  Operation barrier(std::span<const Operation> after);
  /// An operation for all that the stream holds now. A failure of the stream is in the operation.
  Operation record(const std::shared_ptr<backend::Stream>& stream);

  /// Makes later work on `stream` wait for an operation. Blocks only until that is issued, if they
  /// share a domain. Throws its error.
  void order(backend::Stream& stream, Node& node);
  /// False if the time passed first.
  bool await(Node& node, std::optional<Seconds> timeout = std::nullopt);
  /// For any other wait, which must not throw. A host operation that blocks lends its place to
  /// another, since that may be what it is waiting for.
  void while_blocked(const std::function<void()>& wait);
  /// Whether any operation has not ended.
  bool is_busy();
  bool cancel(const NodePtr& node);
  /// Lends a priority to an operation. Never lowers one.
  void raise(const Operation& operation, std::uint8_t priority);

  /// From now on, what has not started is cancelled.
  void stop();
  /// Stops, waits for the rest, and ends the threads.
  void shut_down();

 private:
  friend class Composite;
  using Lock = std::unique_lock<std::mutex>;

  struct Pending {
    NodePtr node;
    Lane* lane;  ///< null if the work was not the scheduler's
  };
  /// Operations that wait for one stream, by tick. It exists while a thread is watching.
  using Watch = std::multimap<std::uint64_t, Pending>;

  // scheduler.cpp: taking operations in, and waiting for them.
  NodePtr make_node(std::function<void(const Site*)> work, std::uint8_t priority);
  Operation admit(Lock& lock, NodePtr node, std::span<const Operation> after, Composite* whole);
  bool lend_place();
  bool block(Lock& lock, std::optional<Seconds> timeout, const std::function<bool()>& done);

  // dispatch.cpp: running them.
  void publish(Lock& lock);
  void enqueue(NodePtr node);
  void wake_host();
  void wake(Lane& lane);
  void wake_emptiest(const DeviceQueue& queue);
  bool start(const NodePtr& node);
  void run_host();
  void run_lane(Lane& lane);
  void track(Lock& lock, const NodePtr& node, const std::shared_ptr<backend::Stream>& stream,
             Lane* lane);
  void run_watch(const std::shared_ptr<backend::Stream>& stream);

  const unsigned host_threads_;
  const unsigned depth_;

  std::mutex mutex_;  // guards all below, and every Node
  std::condition_variable progressed_;
  Graph graph_;
  ReadyQueue host_queue_;
  Queues queues_;
  std::map<const backend::Stream*, Watch> watches_;
  std::uint64_t last_id_ = 0;
  unsigned host_runners_ = 0;
  unsigned waiters_ = 0;
  std::exception_ptr stopped_;  // the error for what is cancelled by stopping
  bool shut_down_ = false;

  Workers workers_;
};

/// The right to add parts to a composite operation, which is issued when they all are and this is
/// gone.
class Composite {
 public:
  Composite(NodePtr node, std::vector<Operation> after);
  Composite(const Composite&) = delete;
  Composite& operator=(const Composite&) = delete;
  ~Composite();

  [[nodiscard]] Scheduler& scheduler() const noexcept { return *node_->scheduler; }
  /// What a part that touches the memory of the whole must go after.
  [[nodiscard]] const std::vector<Operation>& after() const noexcept { return after_; }
  /// It rises when something more urgent waits for the whole.
  [[nodiscard]] std::uint8_t priority() const noexcept { return node_->priority; }
  [[nodiscard]] std::uint64_t id() const noexcept { return node_->id; }

  /// Whether further parts would be in vain.
  [[nodiscard]] bool has_failed() const;
  void fail(const std::exception_ptr& error);

 private:
  friend class Scheduler;
  NodePtr node_;
  std::vector<Operation> after_;
};

}  // namespace hoist::schedule
