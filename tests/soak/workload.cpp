#include "soak/workload.hpp"

#include <fmt/core.h>

#include <atomic>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace hoist::soak {
namespace {

/// The least holds one model, with room for the leases and buffers of all threads; the most, both.
Config with_budgets(Config config, Random& random) {
  for (const char* device : {"sim:0", "sim:1", "cpu"}) {
    const std::uint64_t budget = (384 + 64 * (random() % 12)) * kib;
    config.set(fmt::format("devices.\"{}\".memory={}", device, budget));
  }
  return config;
}

/// The slow link and the kernels, which only sleep, set the pace.
Config slow_machine() {
  return Config()
      .set("plugins.probe=false")
      .set("transfers.cache=false")
      .set("transfers.chunk=16KiB")
      .set("host.weights=512KiB")
      .set("backends.sim.devices=2")
      .set("backends.sim.bandwidth=10MB/s")
      .set("backends.sim.jitter=200us");
}

}  // namespace

Workload::Workload() : config_(slow_machine()) {
  Random random;
  change_budgets(random);
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) slots_[slot] = load(slot, random);
}

Workload::Loaded Workload::load(std::size_t slot, Random& random) const {
  const Specimen& specimen = specimens_[random() % specimens_.size()];
  const ModelOptions options{.name = fmt::format("model {}", random()),
                             .priority = static_cast<std::uint8_t>(random() % 3)};
  const Device& device = devices_[slot % devices_.size()];
  return {&specimen, runtime_.load(Checkpoint::open(specimen.model()), device, options),
          Adapter::open(specimen.adapter())};
}

Workload::Loaded Workload::pick(Random& random) {
  const std::lock_guard lock(mutex_);
  return *slots_[random() % slots_.size()];
}

void Workload::run_pass(Random& random) {
  const auto [specimen, base, adapter] = pick(random);
  const auto strength = static_cast<float>(random() % 3);
  const Model model = strength == 0 ? base : base.with_patches({{adapter, strength}});
  const Stream stream =
      random() % 2 == 0 ? model.device().stream() : model.device().create_stream();
  const bool is_in_order = random() % 4 != 0;
  const auto right = std::make_shared<std::atomic<std::size_t>>();
  for (std::size_t step = 0; step < Specimen::layers; ++step) {
    const std::size_t layer = is_in_order ? step : random() % Specimen::layers;
    const Lease lease = model.lease(layer, stream);
    const auto* values = lease["weight"].data<float>();
    stream.occupy(std::chrono::milliseconds(5));
    stream.run([=, source = specimen] { *right += source->matches(values, layer, strength); });
  }
  stream.synchronize();
  if (*right == Specimen::layers) return;
  throw std::runtime_error(fmt::format("{}: only {} of {} layers had the right bytes",
                                       model.device().info().id, right->load(), Specimen::layers));
}

void Workload::transfer(Random& random) {
  std::vector<std::byte> sent(1 + random() % (48 * kib));
  for (std::byte& byte : sent) byte = static_cast<std::byte>(random() >> 8);
  const Device& from = devices_[random() % devices_.size()];
  const Device& to = devices_[random() % devices_.size()];
  const Buffer first = from.allocate(sent.size());
  const Buffer second = to.allocate(sent.size(), to.stream());
  std::vector<std::byte> received(sent.size());
  runtime_.copy(sent, first);
  runtime_.copy(first, second);
  runtime_.copy(second, std::span(received)).wait();
  if (received == sent) return;
  throw std::runtime_error(fmt::format("{} bytes came back changed from {} and {}", sent.size(),
                                       from.info().id, to.info().id));
}

void Workload::change_budgets(Random& random) { runtime_.reload(with_budgets(config_, random)); }

void Workload::change_models(Random& random) {
  if (random() % 2 == 0) return pick(random).model.unload();
  const std::size_t slot = random() % slots_.size();
  std::optional<Loaded> other = load(slot, random);
  const std::lock_guard lock(mutex_);
  std::swap(slots_[slot], other);
}

void Workload::finish() {
  slots_ = {};
  runtime_.synchronize({devices_.begin(), devices_.end()});
  for (const Device& device : devices_) {
    device.empty_cache();
    if (const std::uint64_t left = device.memory().reserved_bytes; left > 0) {
      throw std::runtime_error(fmt::format("{}: {} bytes stay reserved", device.info().id, left));
    }
  }
}

}  // namespace hoist::soak
