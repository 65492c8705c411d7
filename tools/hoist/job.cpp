#include "job.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "console.hpp"
#include "flags.hpp"

namespace hoist::cli {
namespace {

DType parse_float_dtype(const std::string& text) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    if (strcasecmp(text.c_str(), std::string(name_of(dtype)).c_str()) == 0) return dtype;
  }
  refuse(fmt::format("\"{}\" is not one of f32, f16, bf16 and auto", text));
}

std::string checked_size(const std::string& text) {
  parse_size(text, gib);  // any total will do to check the spelling
  return text;
}

Seconds parse_milliseconds(const std::string& text) {
  constexpr double day = 86'400'000;
  return Seconds(parse_number(text, 0.0, day) / 1000);
}

/// A path goes before a name of the config.
bool is_name(const Runtime& runtime, const std::string& model) {
  std::error_code ignored;
  return !runtime.model_names().empty() && model.find_first_of("/.") == std::string::npos &&
         !std::filesystem::exists(model, ignored);
}

NamedSplit open_model(const Runtime& runtime, const JobRequest& asked) {
  const bool is_named = is_name(runtime, asked.model);
  NamedSplit model = is_named ? runtime.named_split(asked.model)
                              : NamedSplit{open_checkpoint(asked.model), {}, {}, {}};
  if (!asked.devices.empty()) model.devices.clear();
  for (const std::string& id : asked.devices) model.devices.push_back(runtime.device(id));
  if (model.devices.empty()) model.devices = runtime.split_devices();
  if (model.devices.empty()) model.devices = {runtime.best_device()};
  if (!model.split.split && model.split.cut.empty()) model.split.split = runtime.split_strategy();
  return model;
}

/// As Runtime::load_split chooses.
ModelChoice choice_for_all(const Job& job) {
  ModelChoice first = job.runtime.choose(job.checkpoint, job.devices.front(), job.options);
  for (const Device& device : job.devices) {
    if (job.runtime.choose(job.checkpoint, device, job.options).dtype == first.dtype) continue;
    return {.dtype = DType::f32, .reasons = {"the devices differ in what suits them"}};
  }
  first.reasons.erase(first.reasons.begin());  // of its device, which the command has chosen
  return first;
}

void set_budget(const Device& device, const std::string& size) {
  const std::uint64_t wanted = parse_size(size, device.info().total_bytes);
  device.set_budget(std::min(wanted, device.info().total_bytes));
  if (const std::uint64_t granted = device.memory().budget_bytes; granted < wanted) {
    write_warning(fmt::format(
        "{}: --memory is {}, but {} limits the budget to {}", device.info().id, format_size(wanted),
        granted < device.info().total_bytes ? "host.memory" : "the device's size",
        format_size(granted)));
  }
}

/// What stands in for kernels is timed like them, since a simulated device may have any speed.
std::vector<Seconds> compute_times(const std::vector<Device>& devices, Seconds nominal) {
  constexpr Seconds sample{4e-3};
  const auto occupy = [&](const Stream& stream) { stream.occupy(sample); };
  std::vector<Seconds> times;
  times.reserve(devices.size());
  for (const Device& device : devices)
    times.push_back(time_kernels(device, occupy) / sample * nominal);
  return times;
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
  const auto count = [](const std::string& text) { return parse_number(text, 1U, 1'000'000U); };
  const auto size = [](const std::string& text) { return parse_size(text); };
  const auto take_dtype = [this](const std::string& text) {
    auto_dtype = strcasecmp(text.c_str(), "auto") == 0;
    dtype = auto_dtype ? std::nullopt : std::optional(parse_float_dtype(text));
  };
  Flag file_or_name = model_argument(model);
  file_or_name.help += ", or the NAME of a [models.NAME]";
  return {file_or_name,
          {.name = "--device",
           .value = "ID",
           .help = "Such as cpu or cuda:1 (default: the best one). Several share the model",
           .take = append_to(devices),
           .repeatable = true,
           .offer = Offer::devices},
          {.name = "--split",
           .value = "HOW",
           .help = "How they share it: auto, pipeline, data or tensor",
           .take = store_parsed(split, parse_split),
           .choices = {"auto", "pipeline", "data", "tensor"}},
          {.name = "--micro-batches",
           .value = "N",
           .help = "How many go through them in a pass (default: 1, or 1 for each replica)",
           .take = store_parsed(micro_batches, count)},
          {.name = "--activations",
           .value = "SIZE",
           .help = "What one takes from device to device (default: 0)",
           .take = store_parsed(activation_bytes, size)},
          {.name = "--memory",
           .value = "SIZE",
           .help = "The budget on each device: 256MiB, 1.5GB, or 75% of it",
           .take = store_parsed(memory, checked_size)},
          {.name = "--dtype",
           .value = "TYPE",
           .help = "Cast floating-point tensors to f32, f16, bf16, or auto for the policy's choice",
           .take = take_dtype,
           .choices = {"auto", "f32", "f16", "bf16"}},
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

Job::Job(const JobRequest& asked, const Config& config) : Job(asked, Runtime(config)) {}

Job::Job(const JobRequest& asked, Runtime&& started)
    : Job(asked, open_model(started, asked), started) {}

Job::Job(const JobRequest& asked, NamedSplit model, Runtime& started)
    : runtime(std::move(started)),
      checkpoint(std::move(model.checkpoint)),
      devices(std::move(model.devices)),
      options(std::move(model.options)),
      split(std::move(model.split)) {
  if (asked.memory || !asked.devices.empty()) split.memory.clear();
  if (asked.memory) {
    options.memory.reset();
    for (const Device& device : devices) set_budget(device, *asked.memory);
  }
  if (asked.dtype || asked.auto_dtype) {
    options.dtype = asked.dtype;
    options.auto_dtype = asked.auto_dtype;
  }
  if (options.auto_dtype) {
    automatic = choice_for_all(*this);
    options.dtype = automatic->dtype;
    options.auto_dtype = false;
  }
  options.compute_time = asked.compute_time;

  if (!is_split() && (asked.split || asked.micro_batches || asked.activation_bytes > 0)) {
    write_warning(fmt::format(
        "--split, --micro-batches and --activations do nothing on {} alone; repeat --device",
        devices.front().info().id));
  }
  if (asked.split) split.split = asked.split;
  if (!asked.devices.empty() || asked.split == Split::data || asked.split == Split::tensor) {
    split.cut.clear();
  }
  if (split.split == Split::data && split.micro_batches == 1) split.micro_batches = devices.size();
  split.micro_batches = asked.micro_batches.value_or(split.micro_batches);
  split.activation_bytes = asked.activation_bytes;
  if (is_split() && asked.compute_time > Seconds{}) {
    split.compute_times = compute_times(devices, asked.compute_time.value_or(Seconds{}));
  }
}

std::string label_of(const DeviceInfo& device) {
  const bool needs_label = device.simulated && !device.name.starts_with("Simulated");
  return needs_label ? device.name + " (simulated)" : device.name;
}

}  // namespace hoist::cli
