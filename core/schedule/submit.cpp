// The kinds of operation, and what each needs to be admitted.
#include <utility>

#include "base/fail.hpp"
#include "schedule/admission.hpp"
#include "schedule/running.hpp"

namespace hoist::schedule {
namespace {

using Kind = Node::Kind;
using Purpose = backend::Stream::Purpose;

Seconds cost_on(const backend::Device& device, const OperationOptions& options,
                const MoveCost& cost) {
  Seconds total{};
  for (const std::vector<Region>* regions : {&options.reads, &options.writes}) {
    for (const Region& region : *regions) {
      const backend::Device* home = home_of(region);
      if (home != &device && region.bytes() > 0) total += cost(home, device, region.bytes());
    }
  }
  return total;
}

}  // namespace

Operation Scheduler::submit(HostWork work, const OperationOptions& options, Composite* whole) {
  Admission entry(*this, Kind::host, options.priority);
  entry.node->work = std::move(work);
  if (whole == nullptr) entry.declare(options);
  entry.begin(options.after);
  if (entry.node->has_regions()) entry.count_as_transfer();
  entry.enter(&entry.dispatcher.chores, options.after, whole ? whole->node_.get() : nullptr);
  return entry.finish();
}

Operation Scheduler::submit(const backend::Device& device, Purpose purpose, DeviceWork work,
                            const OperationOptions& options, Composite* whole,
                            std::shared_ptr<const void> kept) {
  Admission entry(*this, Kind::device, options.priority);
  entry.details().kept = std::move(kept);
  entry.details().issue = std::move(work);
  if (whole == nullptr) entry.declare(options);
  entry.begin(options.after);
  Station& station = entry.dispatcher.stations.of(device);
  Target& target = purpose == Purpose::compute ? station.compute : station.transfer;
  entry.details().domain = target.domain;
  if (whole != nullptr) {
    Graph::involve(*whole->node_, station);
  } else if (purpose == Purpose::transfer) {
    entry.count_as_transfer(&station);
  }
  entry.enter(&target, options.after, whole ? whole->node_.get() : nullptr);
  return entry.finish();
}

Operation Scheduler::compose(backend::Domain domain,
                             std::function<void(std::shared_ptr<Composite>)> start,
                             const OperationOptions& options) {
  Admission entry(*this, Kind::composite, options.priority);
  entry.node->work = [self = std::weak_ptr(entry.node), start = std::move(start)] {
    const auto composite = std::make_shared<Composite>(self.lock());
    try {
      start(composite);
    } catch (...) {
      composite->fail(std::current_exception());  // before it can count as issued
    }
  };
  entry.details().domain = domain;
  entry.details().after = options.after;
  entry.declare(options);
  entry.begin(options.after);
  entry.count_as_transfer();
  entry.enter(&entry.dispatcher.chores, options.after);
  return entry.finish();
}

Operation Scheduler::barrier(std::span<const Operation> after) {
  Admission entry(*this, Kind::barrier, 0);
  entry.begin(after);
  if (const auto domain = after.empty() ? backend::Domain{} : Access::node(after[0])->domain()) {
    entry.details().domain = domain;
  }
  entry.enter(nullptr, after);
  return entry.finish();
}

Operation Scheduler::record(const std::shared_ptr<backend::Stream>& stream) {
  Admission entry(*this, Kind::barrier, 0);
  entry.details().domain = stream->device().description().stream_domain;
  entry.begin();
  if (entry.dispatcher.stations.find(stream->device()) == nullptr) {
    fail(ErrorCode::invalid_argument, "this stream of {} belongs to another runtime",
         stream->device().id());
  }
  if (entry.dispatcher.has_shut_down) {
    unlocked(entry.lock, [&] { stream->drain(); });
    entry.enter(nullptr);
    return entry.finish();
  }
  entry.enter(nullptr);
  entry.node->failure = nullptr;  // what the stream holds is not cancelled by stopping
  entry.node->become(OperationState::running);
  entry.dispatcher.track(entry.lock, *entry.node, stream);
  return entry.leave_open();
}

Operation Scheduler::post(HostWork&& work, const OperationOptions& options) {
  Admission entry(*this, Kind::host, options.priority);
  entry.node->is_public = true;
  entry.node->work = std::move(work);
  entry.declare(options);
  if (Inbox& inbox = entry.dispatcher.inbox; inbox.is_open() && !entry.node->details) {
    entry.check(options.after);
    if (inbox.offer(entry.node, options.after))
      return Access::make<Operation>(std::move(entry.node));
  }
  entry.begin(options.after);
  entry.await_room(entry.dispatcher.host);
  entry.dispatcher.watch_for_flood();
  entry.enter(&entry.dispatcher.host, options.after);
  return entry.finish();
}

Operation Scheduler::post(const backend::Device& device, DeviceWork work,
                          const OperationOptions& options) {
  Admission entry(*this, Kind::device, options.priority);
  entry.node->is_public = true;
  entry.details().issue = std::move(work);
  entry.declare(options);
  entry.begin(options.after);
  Target& target = entry.dispatcher.stations.of(device).compute;
  entry.details().domain = target.domain;
  entry.await_room(target);
  entry.enter(&target, options.after);
  return entry.finish();
}

Operation Scheduler::post(std::string_view device_type, DeviceWork work,
                          const OperationOptions& options, const MoveCost& cost) {
  Admission entry(*this, Kind::device, options.priority);
  entry.node->is_public = true;
  entry.details().issue = std::move(work);
  entry.declare(options);
  entry.begin(options.after);
  Target& target = entry.dispatcher.stations.of(device_type);
  if (entry.node->has_regions() && target.lanes.size() > 1) {
    const std::vector<Lane*> lanes = target.lanes;
    entry.lock.unlock();  // a link may have to be measured
    for (const Lane* lane : lanes) {
      entry.details().move_costs.push_back(cost_on(*lane->station->device, options, cost));
    }
    entry.lock.lock();
  }
  entry.details().domain = target.domain;
  entry.await_room(target);
  entry.enter(&target, options.after);
  return entry.finish();
}

Operation Scheduler::then(const NodePtr& node, std::function<void(std::exception_ptr)> callback) {
  Admission entry(*this, Kind::callback, 255);
  entry.node->work = [node, callback = std::move(callback)] { callback(node->report()); };
  entry.begin();
  const bool is_late = entry.dispatcher.has_shut_down;
  if (is_late) entry.node->fail(unlocked(entry.lock, entry.node->work));
  entry.enter(is_late ? nullptr : &entry.dispatcher.host);
  entry.dispatcher.graph.depend(*entry.node, *node, Bond::outcome);
  return entry.finish();
}

HostWork Scheduler::blame_issuer(const backend::Stream& stream, HostWork function) {
  const Running* running = Running::current();
  if (running == nullptr || running->stream != &stream) return function;
  Dispatcher& dispatcher = running->node.scheduler->dispatcher();
  const Lock owning(dispatcher.mutex);
  return [issuer = dispatcher.graph.owner_of(running->node), function = std::move(function)] {
    try {
      function();
    } catch (...) {
      const std::exception_ptr error = std::current_exception();
      const Lock lock(issuer->scheduler->dispatcher_->mutex);
      issuer->fail(error);
    }
  };
}

}  // namespace hoist::schedule
