#include "schedule/admission.hpp"

#include <algorithm>
#include <utility>

#include "backend/memory.hpp"
#include "base/fail.hpp"
#include "base/thread_role.hpp"
#include "memory/stream_order.hpp"
#include "schedule/running.hpp"

namespace hoist::schedule {
namespace {

/// Takes from the regions, and returns, the parts that an operation declares.
std::vector<Region> take_inside(const Node& outer, std::vector<Region>& regions) {
  std::vector<Region> inside;
  for (const Region& own : outer.details->reads) carve(regions, own, inside);
  for (const Region& own : outer.details->writes) carve(regions, own, inside);
  return inside;
}

}  // namespace

const backend::Device* home_of(const Region& region) {
  const backend::Memory* memory = Access::memory(region.buffer).get();
  return memory != nullptr ? &memory->device() : nullptr;
}

Details& Scheduler::Admission::details() {
  if (!node->details) node->details = std::make_unique<Details>();
  return *node->details;
}

void Scheduler::Admission::declare(const OperationOptions& options) {
  if (options.reads.empty() && options.writes.empty()) return;
  details().reads = options.reads;
  details().writes = options.writes;
  for (const Region& region : options.reads) follow_stream_of(region);
  for (const Region& region : options.writes) follow_stream_of(region);
}

void Scheduler::Admission::follow_stream_of(const Region& region) {
  const auto stream = memory::stream_of(region.buffer);
  if (!stream) return;
  behind_streams_.push_back(node->scheduler->record(stream));
  if (node->kind == Node::Kind::composite) details().after.push_back(behind_streams_.back());
}

void Scheduler::Admission::check(std::span<const Operation> after) const {
  for (const Operation& dependency : after) {
    const Node* other = Access::node(dependency).get();
    if (other == nullptr) fail(ErrorCode::invalid_argument, "a dependency has been moved from");
    if (other->scheduler != node->scheduler) {
      fail(ErrorCode::invalid_argument, "operation {} belongs to another runtime", other->id);
    }
  }
}

void Scheduler::Admission::begin(std::span<const Operation> after) {
  check(after);
  lock = dispatcher.acquire();
}

// A thread that works for the runtime is let through, since the queue may be waiting for it.
void Scheduler::Admission::await_room(const Target& target) {
  const std::size_t limit = node->scheduler->queue_limit_;
  if (limit == 0 || ThreadRole::served() != nullptr) return;
  dispatcher.block(
      lock, std::nullopt, [&] { return target.backlog < limit || dispatcher.stopped; }, true);
}

void Scheduler::Admission::count_as_transfer(Station* device) {
  node->is_transfer = true;
  node->is_public = node->has_regions();
  std::vector<Station*> involved{device};
  for (const std::vector<Region>* regions : {&details().reads, &details().writes}) {
    for (const Region& region : *regions) {
      const backend::Device* home = home_of(region);
      if (home != nullptr) involved.push_back(dispatcher.stations.find(*home));
    }
  }
  std::erase(involved, nullptr);
  for (const Station* station : involved) {
    if (node->is_public) await_room(station->transfer);
  }
  for (Station* station : involved) Graph::involve(*node, *station);
}

void Scheduler::Admission::enter(Target* target, std::span<const Operation> after, Node* whole) {
  Graph& graph = dispatcher.graph;
  node->id = dispatcher.inbox.next_id();
  node->turn = whole != nullptr ? whole->turn : dispatcher.next_turn();
  node->target = target;
  if (node->kind != Node::Kind::callback) node->fail(dispatcher.stopped);
  graph.add(node);
  for (const Operation& dependency : after) {
    graph.depend(*node, *Access::node(dependency), Bond::result);
  }
  for (const Operation& held : behind_streams_) {
    graph.depend(*node, *Access::node(held), Bond::result);
  }
  if (node->has_regions() && !dispatcher.has_shut_down) infer_dependencies();
  if (whole != nullptr) graph.depend(*whole, *node, Bond::result);
}

std::vector<Hazard> Scheduler::Admission::find_hazards() {
  Running* outer = Running::current();
  std::vector<Hazard> found;
  const auto use = [&](Hazards& table, std::span<const Region> reads,
                       std::span<const Region> writes) {
    for (const Region& region : reads) table.read(node, region, found);
    for (const Region& region : writes) table.write(node, region, found);
  };
  if (outer == nullptr || outer->node.scheduler != node->scheduler || !outer->node.has_regions()) {
    use(dispatcher.hazards, details().reads, details().writes);
    return found;
  }

  std::vector<Region> reads = details().reads;
  std::vector<Region> writes = details().writes;
  const std::vector<Region> inner_reads = take_inside(outer->node, reads);
  const std::vector<Region> inner_writes = take_inside(outer->node, writes);
  use(dispatcher.hazards, reads, writes);
  use(outer->nested, inner_reads, inner_writes);
  if (!inner_reads.empty() || !inner_writes.empty()) {
    // What the outer operation's stream has only been told to wait for.
    for (const Node* leader : outer->node.dependencies) {
      if (leader != nullptr) found.push_back({dispatcher.graph.owner_of(*leader), Bond::order});
    }
  }
  return found;
}

void Scheduler::Admission::infer_dependencies() {
  Graph& graph = dispatcher.graph;
  const std::vector<Hazard> hazards = find_hazards();
  const std::size_t before = node->dependencies.size();
  for (const auto& [earlier, bond] : hazards) graph.depend(*node, *earlier, bond);
  if (node->kind != Node::Kind::composite || node->dependencies.size() == before) return;

  // Its parts wait for the same through a barrier, which passes on only the failures that it
  // should.
  const auto gate = std::make_shared<Node>(node->scheduler, Node::Kind::barrier, 0);
  gate->details = std::make_unique<Details>();
  gate->details->domain = node->domain();
  gate->id = dispatcher.inbox.next_id();
  graph.add(gate);
  for (const auto& [earlier, bond] : hazards) graph.depend(*gate, *earlier, bond);
  graph.close(*gate);
  details().after.push_back(Access::make<Operation>(gate));
}

Operation Scheduler::Admission::finish() {
  dispatcher.graph.close(*node);
  return leave_open();
}

Operation Scheduler::Admission::leave_open() {
  dispatcher.publish(lock);
  lock.unlock();
  return Access::make<Operation>(std::move(node));
}

}  // namespace hoist::schedule
