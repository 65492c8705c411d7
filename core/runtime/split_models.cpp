// The runtime's models on several devices.
#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "runtime/parts.hpp"
#include "shard/ensemble.hpp"

namespace hoist {
namespace {

std::vector<Device> devices_named(const Runtime& runtime, const std::vector<std::string>& ids) {
  std::vector<Device> devices;
  devices.reserve(ids.size());
  for (const std::string& id : ids) devices.push_back(runtime.device(id));
  return devices;
}

std::vector<Device> or_default(const Runtime& runtime, std::vector<Device> devices, Role role) {
  if (devices.empty()) devices = runtime.split_devices();
  if (devices.empty()) devices.push_back(runtime.device_for(role));
  return devices;
}

ModelOptions with_one_dtype(const Runtime& runtime, const Checkpoint& checkpoint,
                            const std::vector<Device>& devices, ModelOptions options) {
  if (!options.auto_dtype) return options;
  std::vector<std::optional<DType>> choices;
  choices.reserve(devices.size());
  for (const Device& device : devices) {
    choices.push_back(runtime.choose(checkpoint, device, options).dtype);
  }
  options.auto_dtype = false;
  options.dtype = common_dtype(choices);
  return options;
}

/// `starts` has the first group of each device after the first.
std::vector<Interval> cut_at(const Workload& pass, const std::vector<std::string>& starts,
                             std::string_view model) {
  std::vector<Interval> cut(1);
  cut.reserve(starts.size() + 1);
  for (const std::string& group : starts) {
    const auto later = pass.steps | std::views::drop(cut.back().first + 1);
    const auto found = std::ranges::find(later, group, &Workload::Step::group);
    if (found == later.end()) {
      fail(ErrorCode::bad_config, "models.{}.cut: no group {} comes after {}", model, quote(group),
           cut.size() > 1 ? quote(starts[cut.size() - 2]) : "the first");
    }
    const auto first = static_cast<std::uint64_t>(found - pass.steps.begin());
    cut.back().count = first - cut.back().first;
    cut.push_back({first, 0});
  }
  cut.back().count = pass.steps.size() - cut.back().first;
  return cut;
}

shard::Request request_of(const Runtime& runtime, const auto& parts, const Checkpoint& checkpoint,
                          const std::vector<Device>& named, const ModelOptions& options,
                          SplitOptions split) {
  const std::vector<Device> devices = or_default(runtime, named, options.role);
  std::vector<shard::Seat> seats;
  seats.reserve(devices.size());
  for (const Device& device : devices) seats.push_back({device, parts.open(device).venue});
  if (!split.split && split.cut.empty()) split.split = runtime.split_strategy();
  return {checkpoint, std::move(seats), with_one_dtype(runtime, checkpoint, devices, options),
          std::move(split), runtime.layouts()};
}

}  // namespace

std::optional<DType> common_dtype(std::span<const std::optional<DType>> choices) noexcept {
  if (choices.empty()) return std::nullopt;
  const bool differ = std::ranges::adjacent_find(choices, std::not_equal_to()) != choices.end();
  return differ ? DType::f32 : choices.front();
}

std::vector<Device> Runtime::split_devices() const {
  return devices_named(*this, parts_->settings()->split.devices);
}

Split Runtime::split_strategy() const { return parse_split(parts_->settings()->split.strategy); }

SplitModel Runtime::load_split(const Checkpoint& checkpoint, const std::vector<Device>& devices,
                               const ModelOptions& options, const SplitOptions& split) const {
  return Access::make<SplitModel>(std::make_shared<shard::Ensemble>(
      request_of(*this, *parts_, checkpoint, devices, options, split)));
}

SplitModel Runtime::load_split(std::string_view name, const ModelOptions& options,
                               const SplitOptions& split) const {
  const NamedSplit model = named_split(name, options, split);
  return load_split(model.checkpoint, model.devices, model.options, model.split);
}

NamedSplit Runtime::named_split(std::string_view name, const ModelOptions& options,
                                const SplitOptions& split) const {
  NamedModel opened = named(name, options);
  const auto settings = parts_->settings();
  const auto entry = settings->models.find(opened.options.name);
  if (entry == settings->models.end()) {
    fail(ErrorCode::not_found, "the config no longer has a model {}", quote(name));
  }
  const config::ModelSettings& stated = entry->second;

  const std::vector<Device> devices =
      or_default(*this, devices_named(*this, stated.devices), opened.options.role);
  NamedSplit model{std::move(opened.checkpoint), devices, std::move(opened.options), split};
  if (stated.split) model.split.split = parse_split(*stated.split);
  if (stated.micro_batches) model.split.micro_batches = *stated.micro_batches;
  if (const auto& memory = stated.memory) {
    model.split.memory.resize(devices.size());
    std::ranges::transform(devices, model.split.memory.begin(), [&](const Device& device) {
      return memory->of(device.info().total_bytes);
    });
  }
  if (!stated.cut.empty()) {
    if (stated.cut.size() + 1 != devices.size()) {
      fail(ErrorCode::bad_config,
           "models.{}.cut: needs a group for each device after the first, which makes {}, not {}",
           entry->first, devices.size() - 1, stated.cut.size());
    }
    model.split.cut = cut_at(workload(model.checkpoint, devices.front(), model.options), stated.cut,
                             entry->first);
  }
  return model;
}

SplitPlan Runtime::plan_split(const Checkpoint& checkpoint, const std::vector<Device>& devices,
                              const ModelOptions& options, const SplitOptions& split) const {
  return shard::foresee(request_of(*this, *parts_, checkpoint, devices, options, split));
}

Workload Runtime::workload(const Checkpoint& checkpoint, const Device& device,
                           const ModelOptions& options, const SplitOptions& split) const {
  const shard::Request request = request_of(*this, *parts_, checkpoint, {device}, options, split);
  return shard::workload_of(*request.blueprint(checkpoint, request.options, request.seats.front(),
                                               shard::Purpose::survey),
                            split);
}

std::vector<DeviceCosts> Runtime::costs(const Checkpoint& checkpoint,
                                        const std::vector<Device>& devices,
                                        const ModelOptions& options,
                                        const SplitOptions& split) const {
  const shard::Request request = request_of(*this, *parts_, checkpoint, devices, options, split);
  shard::Survey survey(request);
  survey.measure_links();
  std::vector<DeviceCosts> measured;
  measured.reserve(request.seats.size());
  for (const shard::Candidate& device : survey.candidates()) measured.push_back(device.costs);
  return measured;
}

}  // namespace hoist
