// Launching and tuning the kernels of kernels.h.
#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <string>
#include <utility>

#include "common/device.hpp"
#include "common/packing.hpp"

namespace hoist::common {
namespace {

struct Candidate {
  std::uint32_t group_size;
  std::uint32_t elements_per_item;
};

/// The first is the default. A change to these or to the kernels needs a new `tuning_version`.
constexpr std::array<Candidate, 4> candidates{{{256, 1}, {256, 8}, {64, 4}, {1024, 2}}};
constexpr std::string_view tuning_version = "1";
/// Below this many elements, the launch itself takes most of the time.
constexpr std::uint64_t least_tuned = std::uint64_t{1} << 18;
/// A host that runs far ahead of its device does not pile up timestamps.
constexpr std::size_t most_pending_trials = 2 * candidates.size() * plugin::Tuner::rounds;

/// Sizes within a factor of four share a winner.
std::string size_class(std::uint64_t size) {
  return "4^" + std::to_string(std::bit_width(size) / 2);
}

hoist_argument block_of(hoist_place place) { return {{place.memory, 0}, nullptr, 0}; }

}  // namespace

void Kernel::launch_line(plugin::Stream& stream, std::uint32_t groups, std::uint32_t group_size,
                         std::span<const hoist_argument> arguments) {
  launch(stream, {.struct_size = sizeof(hoist_launch),
                  .groups = {groups, 1, 1},
                  .group_size = {group_size, 1, 1},
                  .shared_bytes = 0,
                  .argument_count = static_cast<std::uint32_t>(arguments.size()),
                  .arguments = arguments.data()});
}

Kernel& OwnModule::find(const char* name) {
  const std::lock_guard lock(mutex_);
  if (refusal_) throw plugin::Error(*refusal_);
  try {
    if (!module_) module_ = build_();
    return static_cast<Kernel&>(module_->find(name));
  } catch (const plugin::Error& failure) {
    if (failure.status() == HOIST_OUT_OF_MEMORY || failure.status() == HOIST_DEVICE_LOST) throw;
    throw refusal_.emplace(HOIST_UNSUPPORTED,
                           std::string("the backend's own kernels do not load: ") + failure.what());
  }
}

struct Device::Launch {
  Kernel& kernel;
  std::string kind;  ///< all but the count that the time depends on
  std::uint64_t count;
  std::span<const hoist_argument> arguments;

  void operator()(plugin::Stream& stream, const Candidate& shape) const {
    constexpr std::uint64_t most_groups = 65535;  // every driver takes these; the kernels loop
    const std::uint64_t size = std::min<std::uint64_t>(shape.group_size, kernel.largest_group());
    const auto groups = std::min((count - 1) / (size * shape.elements_per_item) + 1, most_groups);
    kernel.launch_line(stream, static_cast<std::uint32_t>(groups), static_cast<std::uint32_t>(size),
                       arguments);
  }
};

Device::Device(const plugin::Host& host, const hoist_device_info& info)
    : model_(std::string(info.name) + ' ' + info.architecture),
      tuner_([host](const std::string& key) { return host.recall(key); },
             [host](const std::string& key, std::uint64_t value) { host.remember(key, value); }) {}

void Device::prepare_conversion(hoist_dtype to, hoist_dtype from) {
  if (std::max(to, from) > HOIST_DTYPE_F8_E5M2) {
    throw plugin::Error(HOIST_UNSUPPORTED, "the device converts only among f32, f16, bf16 and fp8");
  }
  own_module().find("hoist_convert");
}

void Device::convert(plugin::Stream& stream, const hoist_conversion& conversion) {
  const auto& [size, to_dtype, from_dtype, scale, to, from, count] = conversion;
  prepare_conversion(to_dtype, from_dtype);
  const std::array arguments{block_of(to),          by_value(to.offset), block_of(from),
                             by_value(from.offset), by_value(count),     by_value(to_dtype),
                             by_value(from_dtype),  by_value(scale)};
  run(stream, {own_module().find("hoist_convert"),
               "convert " + std::to_string(from_dtype) + " to " + std::to_string(to_dtype), count,
               arguments});
}

void Device::prepare_decoding(std::string_view layout, hoist_dtype to) {
  find_packing(layout, to);
  own_module().find("hoist_decode");
}

void Device::decode(plugin::Stream& stream, const hoist_decoding& decoding) {
  const auto& [size, dtype, name, to, data, scales, rows, columns] = decoding;
  const PackedExtents extents = checked_extents(decoding);
  const auto layout = static_cast<std::uint32_t>(&find_packing(name, dtype) - packings.data());
  const std::uint64_t count = rows * columns;
  // The data stands in for a part that the kernel will not read.
  const hoist_place first = extents.scales[0] != 0 ? scales[0].place : data.place;
  const hoist_place second = extents.scales[1] != 0 ? scales[1].place : data.place;
  const std::array arguments{block_of(to),
                             by_value(to.offset),
                             block_of(data.place),
                             by_value(data.place.offset),
                             block_of(first),
                             by_value(first.offset),
                             block_of(second),
                             by_value(second.offset),
                             by_value(count),
                             by_value(columns),
                             by_value(extents.scales[0]),
                             by_value(dtype),
                             by_value(layout)};
  run(stream, {own_module().find("hoist_decode"),
               std::string("decode ") + name + " to " + std::to_string(dtype), count, arguments});
}

void Device::prepare_low_rank(hoist_dtype dtype) {
  weight_element_bytes(dtype);
  own_module().find("hoist_add_low_rank");
}

void Device::add_low_rank(plugin::Stream& stream, const hoist_low_rank& update) {
  const auto& [size, dtype, weight, up, down, rows, columns, rank] = update;
  weight_element_bytes(dtype);
  const std::uint64_t count = matrix_elements(rows, columns);
  const std::array arguments{block_of(weight),    by_value(weight.offset), block_of(up),
                             by_value(up.offset), block_of(down),          by_value(down.offset),
                             by_value(count),     by_value(columns),       by_value(rank),
                             by_value(dtype)};
  run(stream, {own_module().find("hoist_add_low_rank"),
               "add rank " + size_class(rank) + " to " + std::to_string(dtype), count, arguments});
}

void Device::run(plugin::Stream& stream, const Launch& launch) {
  if (launch.count < least_tuned || !offers(HOIST_GROUP_TIMING)) {
    return launch(stream, candidates.front());
  }
  const std::string key = std::string(tuning_version) + ": " + model_ + ": " + launch.kind + ", " +
                          size_class(launch.count);
  auto& ours = static_cast<Stream&>(stream);
  const std::lock_guard lock(ours.trials_mutex_);
  report_trials(ours);
  const auto [candidate, is_trial] = tuner_.choose(key, candidates.size());
  if (!is_trial) return launch(stream, candidates.at(candidate));
  if (ours.trials_.size() >= most_pending_trials) return launch(stream, candidates.front());
  run_trial(ours, launch, key, candidate);
}

void Device::run_trial(Stream& stream, const Launch& launch, const std::string& key,
                       std::size_t candidate) {
  // Timing is a means: its failure must not stop the launch, nor disown one that was queued.
  const auto succeeds = [](const auto& step) {
    hoist_message ignored;
    return plugin::guard(&ignored, step) == HOIST_OK;
  };
  Stream::Trial& trial = stream.trials_.emplace_back(Stream::Trial{key, candidate, launch.count});
  if (!succeeds([&] { trial.start = record_timestamp(stream); })) {
    stream.trials_.pop_back();
    return launch(stream, candidates.front());
  }
  launch(stream, candidates.at(candidate));
  succeeds([&] {
    trial.end = record_timestamp(stream);
    trial.tick = stream.mark();
  });
}

// A trial that failed midway has no tick, and goes when a later one has finished.
void Device::report_trials(Stream& stream) {
  auto& trials = stream.trials_;
  const auto pending = std::ranges::find_if(
      trials, [](const Stream::Trial& trial) { return trial.tick != UINT64_MAX; });
  if (pending == trials.end()) return;
  const std::uint64_t reached = stream.wait(pending->tick, {});
  const auto has_finished = [&](const Stream::Trial& trial) { return trial.tick <= reached; };
  while (std::ranges::any_of(trials, has_finished)) {
    const Stream::Trial trial = std::move(trials.front());
    trials.pop_front();
    if (!has_finished(trial)) continue;
    const std::chrono::duration<double> time = elapsed(*trial.start, *trial.end);
    tuner_.report(trial.key, trial.candidate, time.count() / static_cast<double>(trial.items));
  }
}

}  // namespace hoist::common
