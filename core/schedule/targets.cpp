#include "schedule/targets.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"

namespace hoist::schedule {
namespace {

void serve(Lane& lane, Target& target) {
  const backend::Domain domain = lane.stream->device().description().stream_domain;
  target.domain = target.lanes.empty() || target.domain == domain ? domain : backend::Domain{};
  target.lanes.push_back(&lane);
}

}  // namespace

void Lane::take(Node& node, Clock::time_point now) {
  if (in_flight.empty()) head_started = now;
  in_flight.push_back(&node);
  if (computes() && !node.is_transfer) node.details->stations = {station};
  station->last_activity = now;
}

void Lane::give_up(Node& node, Clock::time_point now) {
  const Seconds took = now - std::exchange(head_started, now);
  typical = typical == Seconds{} ? took : typical + (took - typical) / 4;
  std::erase(in_flight, &node);
  station->last_activity = now;
}

void Stations::attach(std::shared_ptr<backend::Stream> compute,
                      std::span<const std::shared_ptr<backend::Stream>> transfer) {
  const backend::Device& device = compute->device();
  Target& type = types_.try_emplace(device.info().backend, precedence_).first->second;
  Station& station = stations_.emplace_back(device, type, precedence_);
  const auto add_lane = [&](std::shared_ptr<backend::Stream> stream, Target& target) {
    const auto index = static_cast<unsigned>(target.lanes.size());
    serve(lanes_.emplace_back(Lane{std::move(stream), &station, &target, index}), target);
  };
  add_lane(std::move(compute), station.compute);
  serve(lanes_.back(), type);
  for (const auto& stream : transfer) add_lane(stream, station.transfer);
}

Station* Stations::find(const backend::Device& device) noexcept {
  const auto found = std::ranges::find(stations_, &device, &Station::device);
  return found != stations_.end() ? &*found : nullptr;
}

Station& Stations::of(const backend::Device& device) {
  Station* station = find(device);
  if (station == nullptr) {
    fail(ErrorCode::invalid_argument, "{} belongs to another runtime", device.id());
  }
  return *station;
}

Target& Stations::of(std::string_view type) {
  const auto found = types_.find(type);
  if (found == types_.end()) fail(ErrorCode::not_found, "no {} device is open", type);
  return found->second;
}

void Stations::detach_all() {
  for (Lane& lane : lanes_) lane.stream.reset();
}

}  // namespace hoist::schedule
