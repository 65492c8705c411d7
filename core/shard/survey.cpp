#include "shard/survey.hpp"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "residency/outlook.hpp"
#include "residency/refusal.hpp"

namespace hoist {
namespace shard {
namespace {

std::uint64_t largest_tensor_of(const residency::Blueprint& blueprint,
                                const residency::GroupLayout& group) {
  std::uint64_t largest = 0;
  const auto look_at = [&](residency::Bounds bounds) {
    for (std::size_t i = 1; i < bounds.size(); ++i)
      largest = std::max(largest, bounds[i] - bounds[i - 1]);
  };
  for (const std::size_t unit : group.units) look_at(blueprint.units[unit].bounds);
  look_at(group.workspace);
  return round_up(largest, blueprint.alignment);
}

}  // namespace

std::uint64_t Seat::buffer_pitch(std::uint64_t activation_bytes) const {
  return round_up(activation_bytes, std::max<std::uint64_t>(device.info().alignment, 16));
}

void Request::validate() const {
  for (const Seat& seat : seats) {
    const DeviceInfo& device = seat.device.info();
    if (std::ranges::count(seats, seat.venue, &Seat::venue) > 1) {
      fail(ErrorCode::invalid_argument, "{} is named twice; a split takes each device once",
           device.id);
    }
    if (split.activation_bytes > device.max_allocation_bytes) {
      fail(ErrorCode::unsupported,
           "{}: a micro-batch has {} of activations, but the largest allocation is {}", device.id,
           format_size(split.activation_bytes), format_size(device.max_allocation_bytes));
    }
  }
  if (split.micro_batches == 0)
    fail(ErrorCode::invalid_argument, "a run needs a micro-batch or more");
  const auto require_one_each = [&](std::size_t count, std::string_view what) {
    if (count == 0 || count == seats.size()) return;
    fail(ErrorCode::invalid_argument, "there are {} {} for {} devices", count, what, seats.size());
  };
  require_one_each(split.compute_times.size(), "compute times");
  require_one_each(split.memory.size(), "memory limits");
}

std::optional<std::uint64_t> Request::memory_on(std::size_t seat) const {
  return split.memory.empty() ? options.memory : split.memory[seat];
}

std::shared_ptr<const residency::Blueprint> Request::blueprint(const Checkpoint& source,
                                                               ModelOptions chosen,
                                                               const Seat& seat,
                                                               Purpose purpose) const {
  chosen.patches.clear();
  chosen.on_progress = nullptr;
  return std::make_shared<const residency::Blueprint>(source, std::move(chosen), layouts,
                                                      seat.facilities(),
                                                      std::set<const TensorInfo*>(), purpose);
}

Workload workload_of(const residency::Blueprint& blueprint, const SplitOptions& split) {
  if (!split.work.empty() && split.work.size() != blueprint.order.size()) {
    fail(ErrorCode::invalid_argument, "{}: work is given for {} steps, but a pass has {}",
         blueprint.name, split.work.size(), blueprint.order.size());
  }
  Workload workload{.activation_bytes = split.activation_bytes};
  workload.weights.reserve(blueprint.units.size());
  for (const residency::Unit& unit : blueprint.units) workload.weights.push_back(unit.bytes());
  workload.steps.reserve(blueprint.order.size());
  for (const std::size_t index : blueprint.order) {
    const residency::GroupLayout& group = blueprint.groups[index];
    const double work =
        split.work.empty() ? static_cast<double>(group.bytes) : split.work[workload.steps.size()];
    workload.steps.push_back({blueprint.group_names[index], group.units, work,
                              group.workspace.back(), largest_tensor_of(blueprint, group)});
  }
  return workload;
}

Survey::Survey(const Request& request) : request_(request) {
  request.validate();
  const std::size_t count = request.seats.size();
  blueprints_.reserve(count);
  workloads_.reserve(count);  // candidates point into it
  candidates_.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    blueprints_.push_back(
        request.blueprint(request.checkpoint, request.options, request.seats[i], Purpose::survey));
    workloads_.push_back(workload_of(*blueprints_.back(), request.split));
    candidates_.push_back({&workloads_.back(), costs_of(i)});
  }
}

std::uint64_t Survey::room_on(std::size_t seat) const {
  const residency::Venue& venue = *request_.seats[seat].venue;
  const residency::Lock lock = venue.residency().lock();
  return std::min({residency::attainable(venue, {}), request_.memory_on(seat).value_or(UINT64_MAX),
                   excess(venue.facilities().pool->stats().budget_bytes, venue.kept_bytes)});
}

void Survey::require_room_for_buffers(bool on_all) const {
  const std::vector<Seat>& seats = request_.seats;
  const std::uint64_t bytes = request_.split.activation_bytes;
  std::vector<std::uint64_t> missing(seats.size());
  for (std::size_t i = 0; i < seats.size(); ++i) {
    missing[i] = excess(seats[i].buffer_bytes(bytes), room_on(i));
  }
  const auto found = on_all ? std::ranges::max_element(missing) : std::ranges::min_element(missing);
  if (*found == 0) return;
  const Seat& seat = seats[found - missing.begin()];
  fail(ErrorCode::budget_too_small,
       "{}: needs {} for {} buffers of activations but the budget leaves {}; it is {} short ({} "
       "bytes) before any weights",
       seat.device.info().id, format_size(seat.buffer_bytes(bytes)), 2 * buffers_each_way,
       format_size(seat.buffer_bytes(bytes) - *found), format_size(*found), *found);
}

DeviceCosts Survey::costs_of(std::size_t seat) const {
  const auto& [checkpoint, seats, options, split, layouts] = request_;
  const residency::Facilities& facilities = seats[seat].facilities();
  const std::uint64_t room = room_on(seat);
  DeviceCosts costs{
      .name = facilities.device().id(),
      .budget_bytes = excess(room, seats[seat].buffer_bytes(split.activation_bytes)),
      .compute = split.compute_times.empty() ? options.compute_time.value_or(Seconds{})
                                             : split.compute_times[seat],
      .overlaps_copies = facilities.device().info().overlaps_copies && options.prefetch,
      .max_allocation_bytes = facilities.device().info().max_allocation_bytes};
  if (!options.full && facilities.mode != config::Mode::high) {
    costs.weight_bandwidth = residency::bandwidth_within(*blueprints_[seat], facilities, room);
  }
  return costs;
}

void Survey::measure_links() {
  // The host tier has to hold what all of the devices together cannot.
  std::uint64_t together = 0;
  for (const Candidate& device : candidates_) together += device.costs.budget_bytes;
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    DeviceCosts& costs = candidates_[i].costs;
    const residency::Blueprint& model = *blueprints_[i];
    const residency::Facilities& facilities = request_.seats[i].facilities();
    const bool fits = model.whole_bytes + model.workspace_bytes <= costs.budget_bytes;
    if (costs.weight_bandwidth > 0 && !fits) {
      residency::measure_links(model, facilities, together);
      costs.weight_bandwidth = residency::bandwidth_within(model, facilities, together);
    }
    if (request_.split.activation_bytes > 0 && costs.compute > Seconds{}) measure_handover(i);
  }
}

/// The first device takes its activations from the host.
void Survey::measure_handover(std::size_t seat) {
  const residency::Facilities& to = request_.seats[seat].facilities();
  const backend::Device* from =
      seat > 0 ? &request_.seats[seat - 1].facilities().device() : nullptr;
  const auto time = [&](std::uint64_t bytes) {
    return to.transfers().route({.device = from}, {.device = &to.device()}, bytes).predicted;
  };
  const std::uint64_t bytes = request_.split.activation_bytes;
  const Seconds whole = time(bytes);
  DeviceCosts& costs = candidates_[seat].costs;
  costs.activation_latency = std::min(time(1), whole);
  if (whole > costs.activation_latency) {
    costs.activation_bandwidth =
        static_cast<double>(bytes) / (whole - costs.activation_latency).count();
  }
}

}  // namespace shard

// The device's clock is read behind a first round, which keeps it busy while the others are queued.
Seconds time_kernels(const Device& device, const std::function<void(const Stream&)>& queue) {
  if (!queue) fail(ErrorCode::invalid_argument, "there are no kernels to time");
  const Stream stream = device.stream();
  std::vector<Timestamp> by_device;
  std::vector<std::chrono::steady_clock::time_point> by_host;
  for (int round = 0; round < 4; ++round) {
    queue(stream);
    if (device.capabilities().timing) {
      by_device.push_back(stream.timestamp());
    } else {
      stream.synchronize();
      by_host.push_back(std::chrono::steady_clock::now());
    }
  }
  stream.synchronize();
  Seconds best = Seconds::max();
  for (std::size_t end = 1; end < 4; ++end) {
    best = std::min(best, by_host.empty() ? by_device[end].since(by_device[end - 1])
                                          : Seconds(by_host[end] - by_host[end - 1]));
  }
  return std::max(best, Seconds(1e-9));  // 0 would mean that it is unknown
}

}  // namespace hoist
