#include "rehearsal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "checksum.hpp"
#include "console.hpp"
#include "hoist/error.hpp"
#include "patches.hpp"

namespace hoist::cli {
namespace {

using Clock = std::chrono::steady_clock;

double ratio(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

/// The part of a pass's compute time that one group takes.
double share_of(const PlannedGroup& group, const Plan& plan) {
  return plan.model_bytes > 0 ? ratio(group.bytes, plan.model_bytes) : ratio(1, plan.groups.size());
}

}  // namespace

RunReport rehearse(const Job& job, const std::vector<Patch>& patches, unsigned passes,
                   bool verify) {
  const Stream stream = job.device.stream();
  const Seconds compute = job.options.compute_time.value_or(Seconds::zero());
  RunReport report;
  if (verify) report.tensors.emplace();
  Checksummer checksummer;
  ProgressBar bar;

  bar.show("loading", 0);
  auto start = Clock::now();
  ModelOptions options = job.options;
  options.compute_time = compute;
  options.patches = patches;
  const Model model = job.runtime.load(job.checkpoint, job.device, options);
  report.unmatched_keys.assign(model.unmatched_keys().begin(), model.unmatched_keys().end());
  const Plan plan = model.plan();
  const auto& groups = plan.groups;
  ModelStats stats;

  for (unsigned pass = 1; pass <= passes; ++pass) {
    const std::string label = fmt::format("pass {} of {}", pass, passes);
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const Lease lease = model.lease(i, stream);
      const std::vector<Weight> weights = lease.weights();  // which decodes those that are packed
      if (compute > Seconds::zero()) stream.occupy(compute * share_of(groups[i], plan));
      if (verify && pass == passes) {
        for (const Weight& weight : weights) {
          report.tensors->push_back({std::string(weight.name), weight.dtype,
                                     checksummer.of_buffer(job.runtime, weight.buffer, stream)});
        }
      }
      bar.show(label, (pass - 1 + ratio(i + 1, groups.size())) / passes);
    }
    stream.synchronize();

    const auto end = Clock::now();
    const Seconds time = end - std::exchange(start, end);
    const ModelStats before = std::exchange(stats, model.stats());
    report.passes.push_back({.time = time,
                             .stall = std::max(time - compute, Seconds::zero()),
                             .bytes_moved = stats.bytes_moved - before.bytes_moved,
                             .bytes_read = stats.bytes_read - before.bytes_read});
  }

  report.device = job.device.info();
  report.plan = model.plan();
  report.peak_bytes = job.device.memory().peak_bytes;
  return report;
}

std::size_t compare_with_file(const Job& job, const std::vector<Patch>& patches,
                              const std::vector<ReadBack>& tensors) {
  const auto merged = checksums_on_host(job, patches);
  const LayoutRegistry layouts = job.runtime.layouts();
  Checksummer checksummer;
  ProgressBar bar;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    bar.show("verifying", ratio(i, tensors.size()));
    const auto& [name, dtype, found] = tensors[i];
    const TensorInfo& tensor = *job.checkpoint.find(name);
    const Quantization* packed =
        job.options.dtype ? job.checkpoint.quantization_of(tensor) : nullptr;
    const auto patched = merged.find(name);
    const std::uint32_t expected =
        patched != merged.end() ? patched->second
        : packed != nullptr
            ? checksummer.of_decoded(job.checkpoint, tensor, *layouts.at(packed->layout), dtype)
            : checksummer.of_stored(job.checkpoint, tensor, dtype);
    if (found != expected) {
      throw Error(ErrorCode::failed,
                  fmt::format("{}: tensor \"{}\" has CRC-32 {} on the device but {} in {}{}",
                              job.device.info().id, name, format_checksum(found),
                              format_checksum(expected), job.checkpoint.path().native(),
                              patched != merged.end() ? " as patched on the host" : ""));
    }
  }
  return merged.size();
}

}  // namespace hoist::cli
