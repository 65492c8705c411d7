#include "job.hpp"

#include <fmt/core.h>
#include <strings.h>

#include "console.hpp"
#include "flags.hpp"

namespace hoist::cli {
namespace {

DType parse_float_dtype(const std::string& text) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    if (strcasecmp(text.c_str(), std::string(name_of(dtype)).c_str()) == 0) return dtype;
  }
  refuse(fmt::format("\"{}\" is not one of f32, f16 and bf16", text));
}

std::string checked_size(const std::string& text) {
  parse_size(text, gib);  // any total will do to check the spelling
  return text;
}

Seconds parse_milliseconds(const std::string& text) {
  constexpr double day = 86'400'000;
  return Seconds(parse_number(text, 0.0, day) / 1000);
}

}  // namespace

Flag model_argument(std::string& model) {
  return {.name = "MODEL",
          .help = "A safetensors or GGUF file, a shard index, or a model's folder",
          .take = store_name(model),
          .required = true,
          .offer = Offer::files};
}

std::vector<Flag> JobRequest::flags() {
  const auto take_device = [this](const std::string& text) {
    if (device) refuse("a model runs on one device; give only one");
    device = text;
  };
  return {model_argument(model),
          {.name = "--device",
           .value = "ID",
           .help = "Such as cpu or cuda:1 (default: the best one)",
           .take = take_device,
           .offer = Offer::devices},
          {.name = "--memory",
           .value = "SIZE",
           .help = "The budget on the device: 256MiB, 1.5GB, or 75% of it",
           .take = store_parsed(memory, checked_size)},
          {.name = "--dtype",
           .value = "TYPE",
           .help = "Cast floating-point tensors to f32, f16 or bf16",
           .take = store_parsed(dtype, parse_float_dtype),
           .choices = {"f32", "f16", "bf16"}},
          {.name = "--compute-ms",
           .value = "X",
           .help = "The time that the kernels of one pass take",
           .take = store_parsed(compute_time, parse_milliseconds)}};
}

Checkpoint open_checkpoint(const std::string& path) {
  Checkpoint checkpoint = Checkpoint::open(path);
  for (const std::string& warning : checkpoint.warnings()) write_warning(warning);
  return checkpoint;
}

Job::Job(const JobRequest& asked, const Config& config)
    : checkpoint(open_checkpoint(asked.model)),
      runtime(config),
      device(asked.device ? runtime.device(*asked.device) : runtime.best_device()),
      options{.dtype = asked.dtype, .compute_time = asked.compute_time} {
  if (!asked.memory) return;
  const std::uint64_t wanted = parse_size(*asked.memory, device.info().total_bytes);
  device.set_budget(wanted);
  if (const std::uint64_t granted = device.memory().budget_bytes; granted < wanted) {
    write_warning(fmt::format(
        "{}: --memory is {}, but {} limits the budget to {}", device.info().id, format_size(wanted),
        granted < device.info().total_bytes ? "host.memory" : "the device's size",
        format_size(granted)));
  }
}

std::string label_of(const DeviceInfo& device) {
  const bool needs_label = device.simulated && !device.name.starts_with("Simulated");
  return needs_label ? device.name + " (simulated)" : device.name;
}

Table summary_of(const DeviceInfo& device, const Plan& plan) {
  Table table("<<");
  table.add({"Device", fmt::format("{}, {}", device.id, label_of(device))})
      .add({"Model", fmt::format("{} in {}", format_size(plan.model_bytes),
                                 count_of(plan.groups.size(), "group"))})
      .add({"Budget", format_size(plan.budget_bytes)})
      .add({"Resident", format_size(plan.resident_bytes)});
  if (plan.streamed_bytes > 0) {
    table.add(
        {"Streamed",
         fmt::format("{} a pass, through a ring of {}, at {}", format_size(plan.streamed_bytes),
                     format_size(plan.ring_bytes), format_bandwidth(plan.link_bandwidth))});
  }
  if (plan.workspace_bytes > 0) table.add({"Workspace", format_size(plan.workspace_bytes)});
  table.add({"Predicted", fmt::format("{} a pass; the bound is {}", format_duration(plan.predicted),
                                      format_duration(plan.bound))});
  return table;
}

Json figures_of(const DeviceInfo& device, const Plan& plan) {
  return {{"device", device.id},
          {"simulated", device.simulated},
          {"model_bytes", plan.model_bytes},
          {"budget_bytes", plan.budget_bytes},
          {"resident_bytes", plan.resident_bytes},
          {"streamed_bytes", plan.streamed_bytes},
          {"ring_bytes", plan.ring_bytes},
          {"workspace_bytes", plan.workspace_bytes},
          {"link_bytes_per_second", plan.link_bandwidth},
          {"predicted_seconds", plan.predicted.count()},
          {"bound_seconds", plan.bound.count()},
          {"reason", plan.reason}};
}

}  // namespace hoist::cli
