#include "transfer/links.hpp"

#include <chrono>
#include <utility>

#include "base/fail.hpp"

namespace hoist::transfer {
namespace {

/// Until they are measured, links are taken to be those of a card on PCIe 3 x16.
constexpr Seconds guessed_latency = std::chrono::microseconds(10);
constexpr double guessed_bandwidth = 12e9;
constexpr double guessed_internal_speedup = 20;

}  // namespace

Links::Links(const config::Settings& settings, std::shared_ptr<memory::HostPool> host_pool)
    : options_(settings.backends),
      host_pool_(std::move(host_pool)),
      gauges_(settings.transfers.cache ? CacheFile::of_user("links") : std::filesystem::path()) {}

void Links::attach(const std::shared_ptr<memory::DevicePool>& pool, unsigned streams) {
  const backend::Device& device = pool->device();
  const DeviceInfo& info = device.info();
  std::string name =
      fmt::format("{} {} [{}] [{}]", info.id, info.name, info.pci_address, info.uuid);
  if (const auto options = options_.find(info.backend); options != options_.end()) {
    for (const auto& [key, value] : options->second) name += fmt::format(" {}={}", key, value);
  }
  if (host_pool_->stats().pinned_budget_bytes == 0) name += " pageable";

  const double declared = device.description().link_bandwidth;
  const Link guess{guessed_latency, declared > 0 ? declared : guessed_bandwidth};
  std::unique_ptr<Port> port(new Port{
      device, pool, streams, name, gauges_.kept("to " + name, guess),
      gauges_.kept("from " + name, guess),
      gauges_.kept("within " + name, {guess.latency, guess.bandwidth * guessed_internal_speedup})});
  const std::lock_guard lock(mutex_);
  ports_.insert_or_assign(&device, std::move(port));
}

Port& Links::port(const backend::Device& device) const {
  const std::lock_guard lock(mutex_);
  const auto found = ports_.find(&device);
  if (found == ports_.end()) {
    fail(ErrorCode::invalid_argument, "{} belongs to another runtime", device.id());
  }
  return *found->second;
}

Gauge& Links::reading(const Checkpoint& checkpoint, Caching caching) {
  return gauges_.passing(
      (caching == Caching::keep ? "read " : "read around the cache ") + checkpoint.path().string(),
      {{}, 2e9});
}

Link Links::measured(Port& port, Direction direction, std::uint64_t room) {
  Gauge& gauge = direction == Direction::upload     ? port.upload
                 : direction == Direction::download ? port.download
                                                    : port.internal;
  return gauges_.require(gauge, [&] { return measure_device(port, direction, *host_pool_, room); });
}

Link Links::measured_host_copy() { return gauges_.require(host_copy(), measure_host_copy); }

Link Links::measured(const Checkpoint& checkpoint, Caching caching) {
  return gauges_.require(reading(checkpoint, caching),
                         [&] { return measure_read(checkpoint, caching); });
}

}  // namespace hoist::transfer
