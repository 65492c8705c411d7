// hoist-scaling: what the planner predicts for a model and devices that are only described. Change
// the figures below to ask about others.
#include <fmt/core.h>
#include <hoist/stages.hpp>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <vector>

namespace {

// A decoder of 70.6 billion parameters in 16 bits, with grouped-query attention.
constexpr std::uint64_t layers = 80;
constexpr std::uint64_t width = 8192;
constexpr std::uint64_t inner_width = 28'672;
constexpr std::uint64_t key_width = 1024;
constexpr std::uint64_t vocabulary = 128'256;
constexpr std::uint64_t element_bytes = 2;

// A micro-batch is one token of each of some sequences, so its kernels take as long as reading the
// weights from the device's memory does.
constexpr std::uint64_t sequences = 16;
constexpr std::size_t batches = 64;

constexpr std::uint64_t budget = 22 * hoist::gib;
constexpr double memory_bandwidth = 1000e9;
constexpr double host_link = 25e9;
constexpr std::size_t devices_in_a_machine = 8;
constexpr double network = 3e9;

hoist::Workload describe_model() {
  hoist::Workload model{.activation_bytes = sequences * width * element_bytes};
  const auto add = [&](const std::string& group, std::uint64_t parameters, bool is_read_whole) {
    const std::uint64_t bytes = parameters * element_bytes;
    model.steps.push_back(
        {group, {model.weights.size()}, is_read_whole ? static_cast<double>(bytes) : 0});
    model.weights.push_back(bytes);
  };
  add("embedding", vocabulary * width, false);
  for (std::uint64_t layer = 0; layer < layers; ++layer) {
    add(fmt::format("layers.{}", layer), width * (2 * width + 2 * key_width + 3 * inner_width + 2),
        true);
  }
  add("head", (vocabulary + 1) * width, true);
  return model;
}

std::vector<hoist::DeviceCosts> describe_devices(const hoist::Workload& model, std::size_t count) {
  double bytes_read = 0;
  for (const hoist::Workload::Step& step : model.steps) bytes_read += step.work;
  std::vector<hoist::DeviceCosts> devices;
  devices.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    const bool is_remote = i % devices_in_a_machine == 0;
    devices.push_back({.name = fmt::format("device {}", i),
                       .budget_bytes = budget,
                       .compute = hoist::Seconds(bytes_read / memory_bandwidth),
                       .weight_bandwidth = host_link,
                       .activation_latency = hoist::Seconds(is_remote ? 100e-6 : 20e-6),
                       .activation_bandwidth = is_remote ? network : host_link / 2});
  }
  return devices;
}

void print_predictions() {
  const hoist::Workload model = describe_model();
  fmt::print(
      "| Devices | Most layers on one | Streamed a pass | Slowest stage | One micro-batch | "
      "Tokens a second |\n|---:|---:|---:|---:|---:|---:|\n");
  for (const std::size_t count : {1, 2, 4, 6, 7, 8, 16, 32, 48, 64}) {
    const auto stages = hoist::plan_stages(model, describe_devices(model, count));
    std::uint64_t most_layers = 0;
    std::uint64_t streamed = 0;
    hoist::Seconds slowest{};
    for (const hoist::StagePlan& stage : stages) {
      const auto [first, steps] = stage.steps;
      const std::uint64_t ends = (first == 0 ? 1 : 0) + (first + steps == layers + 2 ? 1 : 0);
      most_layers = std::max(most_layers, steps - std::min(steps, ends));
      streamed += stage.streamed_bytes;
      slowest = std::max(slowest, stage.time);
    }
    fmt::print("| {} | {} | {} | {} | {} | {:.0f} |\n", count, most_layers,
               streamed > 0 ? hoist::format_size(streamed) : "nothing",
               hoist::format_duration(slowest),
               hoist::format_duration(hoist::pipeline_time(stages, 1)),
               sequences * batches / hoist::pipeline_time(stages, batches).count());
  }
}

}  // namespace

int main() {
  try {
    print_predictions();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hoist-scaling: error: %s\n", error.what());
    return 1;
  }
}
