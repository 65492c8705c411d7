#include "schedule/queues.hpp"

#include <utility>

#include "base/fail.hpp"

namespace hoist::schedule {
namespace {

using Purpose = backend::Stream::Purpose;

void serve(Lane& lane, DeviceQueue& queue) {
  const backend::Domain domain = lane.stream->device().description().stream_domain;
  queue.domain = queue.lanes.empty() || queue.domain == domain ? domain : backend::Domain{};
  queue.lanes.push_back(&lane);
  lane.sources.push_back(&queue);
}

}  // namespace

ReadyQueue* Lane::next() const noexcept {
  ReadyQueue* best = nullptr;
  for (ReadyQueue* queue : sources) {
    if (queue->empty()) continue;
    if (best == nullptr || ReadyQueue::goes_after(best->top(), queue->top())) best = queue;
  }
  return best;
}

Lane& Queues::add_lane(std::shared_ptr<backend::Stream> stream, DeviceQueue& queue) {
  Lane& lane = lanes_.emplace_back();
  lane.stream = std::move(stream);
  lane.index = static_cast<unsigned>(queue.lanes.size());
  serve(lane, queue);
  return lane;
}

void Queues::attach(std::shared_ptr<backend::Stream> compute,
                    std::span<const std::shared_ptr<backend::Stream>> transfer) {
  const backend::Device& device = compute->device();
  serve(add_lane(std::move(compute), by_device_[{&device, Purpose::compute}]),
        by_type_[device.info().backend]);
  for (const auto& stream : transfer) add_lane(stream, by_device_[{&device, Purpose::transfer}]);
}

DeviceQueue& Queues::of(const backend::Device& device, Purpose purpose) {
  const auto found = by_device_.find({&device, purpose});
  if (found == by_device_.end()) {
    fail(ErrorCode::invalid_argument, "{} belongs to another runtime", device.id());
  }
  return found->second;
}

DeviceQueue& Queues::of(std::string_view type) {
  const auto found = by_type_.find(type);
  if (found == by_type_.end()) fail(ErrorCode::not_found, "no {} device is open", type);
  return found->second;
}

void Queues::detach_all() {
  for (Lane& lane : lanes_) lane.stream.reset();
}

}  // namespace hoist::schedule
