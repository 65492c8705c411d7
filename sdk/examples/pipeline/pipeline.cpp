// An image pipeline on a card that holds only part of it: a text encoder, a main model that runs
// for many steps, and a decoder, with an adapter that changes between images. The device is
// simulated and the weights are made up, so it runs anywhere.
#include <fmt/core.h>
#include <hoist/hoist.hpp>

#include <chrono>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace {

using namespace hoist;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr std::uint64_t width = 512;  // a layer is 1 MiB

/// Stands in for Checkpoint::open.
Checkpoint made_up(const std::vector<std::pair<std::string, Shape>>& shapes, float value) {
  const auto values = std::make_shared<std::vector<std::vector<float>>>();
  std::vector<MemoryTensor> tensors;
  for (const auto& [name, shape] : shapes) {
    const std::vector<float>& own = values->emplace_back(elements_of(shape), value);
    tensors.push_back({name, DType::f32, shape, std::as_bytes(std::span(own))});
  }
  return Checkpoint::from_memory(std::move(tensors), values);
}

Checkpoint layers(int count) {
  std::vector<std::pair<std::string, Shape>> shapes;
  shapes.reserve(count);
  for (int layer = 0; layer < count; ++layer) {
    shapes.emplace_back(fmt::format("blocks.{}.mix.weight", layer), Shape{width, width});
  }
  return made_up(shapes, 1);
}

/// A LoRA that adds `value` squared to every fourth layer.
Adapter style(int count, float value) {
  std::vector<std::pair<std::string, Shape>> shapes;
  for (int layer = 0; layer < count; layer += 4) {
    shapes.emplace_back(fmt::format("blocks.{}.mix.lora_down.weight", layer), Shape{1, width});
    shapes.emplace_back(fmt::format("blocks.{}.mix.lora_up.weight", layer), Shape{width, 1});
  }
  return Adapter(made_up(shapes, value));
}

/// Runs passes of one model. Its "kernel" takes some time, and sums a corner of each weight.
void run(const Model& model, int passes, const Stream& stream) {
  const auto start = std::chrono::steady_clock::now();
  const std::uint64_t moved_before = model.stats().bytes_moved;
  float sum = 0;
  for (int pass = 0; pass < passes; ++pass) {
    for (const std::string& group : model.groups()) {
      const Lease lease = model.lease(group, stream);
      stream.occupy(Milliseconds(0.5));
      stream.run([&sum, weight = lease["mix.weight"].data<float>()] { sum += weight[0]; });
    }
    stream.synchronize();
  }

  const ModelStats stats = model.stats();
  fmt::print("  {:<8} {:>6} {:>6} {:>10} {:>10} {:>10}\n", stats.name, passes,
             sum / static_cast<float>(passes),
             format_duration(std::chrono::steady_clock::now() - start),
             format_size(stats.bytes_moved - moved_before), format_size(stats.resident_bytes));
}

void make_images() {
  const Runtime runtime(Config::from_environment().set("backends.sim.bandwidth=1GB/s"));
  const Device device = runtime.device("sim");
  device.set_budget(24 * mib);
  fmt::print("{}: 52 MiB of models in {}\n", device.info().name,
             format_size(device.memory().budget_bytes));

  // Nothing below says what to evict or when.
  const Model decoder = runtime.load(layers(6), device, {.name = "decoder"});
  const Model base = runtime.load(layers(32), device, {.name = "main"});
  const Model encoder = runtime.load(layers(14), device, {.name = "encoder"});

  for (const float value : {1.0F, 2.0F, 3.0F}) {
    fmt::print("\n  {:<8} {:>6} {:>6} {:>10} {:>10} {:>10}\n", "MODEL", "PASSES", "SUM", "TIME",
               "MOVED", "RESIDENT");
    run(encoder, 1, device.stream());
    run(base.with_patches({{style(32, value), 0.5F}}), 20, device.stream());
    const Buffer image = device.allocate(8 * mib);  // weights make way for it
    run(decoder, 1, device.stream());
  }
  fmt::print("\nPeak: {}\n", format_size(device.memory().peak_bytes));
}

}  // namespace

int main() {
  try {
    make_images();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hoist-pipeline: %s\n", error.what());
    return 1;
  }
}
