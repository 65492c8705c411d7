#include "transfer/links.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/cache_folder.hpp"
#include "base/fail.hpp"
#include "transfer/measure.hpp"

namespace hoist::transfer {
namespace {

/// Until they are measured, links are taken to be those of a card on PCIe 3 x16.
constexpr Seconds guessed_latency = std::chrono::microseconds(10);
constexpr double guessed_bandwidth = 12e9;
constexpr double guessed_internal_speedup = 20;
constexpr Link guessed_host{{}, 8e9};
constexpr Link guessed_file{{}, 2e9};

}  // namespace

Links::Links(const config::Settings& settings, std::shared_ptr<memory::HostPool> host_pool,
             const backend::Environment& environment)
    : options_(settings.backends),
      simd_(std::min(settings.host.simd, best_simd())),
      threads_(environment.threads),
      host_name_(fmt::format("{} threads with {}", threads_, name_of(simd_))),
      host_pool_(std::move(host_pool)),
      log_(environment.log),
      gauges_(settings.transfers.cache ? path_in_cache("links") : std::filesystem::path(), log_) {}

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
  const Link guess = declared > 0 ? Link{guessed_latency, declared, declared}
                                  : Link{guessed_latency, guessed_bandwidth, guessed_bandwidth / 8};
  std::unique_ptr<Port> port(new Port{
      device, pool, streams, name, gauges_.kept("to " + name, guess),
      gauges_.kept("from " + name, guess),
      gauges_.kept("within " + name,
                   {guess.latency, guess.bandwidth * guessed_internal_speedup, guess.rated})});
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

bool Links::has_stuck_device() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(ports_, [](const auto& entry) { return entry.first->is_stuck(); });
}

Gauge& Links::gauge(Hop hop, const Terminus& from, const Terminus& to) {
  const auto converting = [&](std::string_view where, Link guess) -> Gauge& {
    return gauges_.kept(
        fmt::format("{} to {} on {}", name_of(from.dtype), name_of(to.dtype), where), guess);
  };
  switch (hop) {
    case Hop::convert_at_source: return converting(from.port->name, from.port->within.estimate());
    case Hop::download: return from.port->download;
    case Hop::read: return reading(from.file->path(), Caching::keep);
    case Hop::host_copy: return gauges_.kept("copy on " + host_name_, guessed_host);
    case Hop::host_cast: return converting(host_name_, guessed_host);
    case Hop::write: return gauges_.passing("write " + to.file->path().string(), guessed_file);
    case Hop::upload: return to.port->upload;
    case Hop::peer:
      return gauges_.kept(fmt::format("to {} from {}", to.port->name, from.port->name),
                          to.port->upload.estimate());
    case Hop::within: return to.port->within;
    case Hop::convert_at_target: break;
  }
  return converting(to.port->name, to.port->within.estimate());
}

Gauge& Links::reading(const std::filesystem::path& file, Caching caching) {
  return gauges_.passing((caching == Caching::keep ? "read " : "fetch ") + file.string(),
                         guessed_file);
}

Link Links::measured(Hop hop, const Terminus& from, const Terminus& to, std::uint64_t room) {
  return gauges_.require(gauge(hop, from, to), [&] { return measure(hop, from, to, room); });
}

std::optional<Link> Links::measure(Hop hop, const Terminus& from, const Terminus& to,
                                   std::uint64_t room) {
  switch (hop) {
    case Hop::convert_at_source: return measure_conversion(*from.port, to.dtype, from.dtype);
    case Hop::download: return measure_download(*from.port, *host_pool_);
    case Hop::read:
      return measure_read([file = from.file, done = std::uint64_t{0}](auto block) mutable {
        block = block.first(std::min<std::uint64_t>(block.size(), file->size() - done));
        file->read(std::exchange(done, done + block.size()), block);
        return block.size();
      });
    case Hop::host_copy: return measure_cast(DType::f32, DType::f32, simd_, threads_);
    case Hop::host_cast: return measure_cast(to.dtype, from.dtype, simd_, threads_);
    case Hop::write: return std::nullopt;  // not at the cost of someone's file
    case Hop::upload: return measure_upload(*to.port, *host_pool_, room);
    case Hop::peer:
    case Hop::within: return measure_between(*to.port, *from.port);
    case Hop::convert_at_target: break;
  }
  return measure_conversion(*to.port, to.dtype, from.dtype);
}

Link Links::measured(const Checkpoint& checkpoint, Caching caching) {
  std::span<const TensorInfo> left = checkpoint.tensors();
  std::uint64_t done = 0;
  const auto read_next = [&](std::span<std::byte> block) -> std::size_t {
    for (; !left.empty() && done == left.front().bytes; done = 0) left = left.subspan(1);
    if (left.empty()) return 0;
    block = block.first(std::min<std::uint64_t>(block.size(), left.front().bytes - done));
    checkpoint.read(left.front(), std::exchange(done, done + block.size()), block, caching);
    return block.size();
  };
  return gauges_.require(reading(checkpoint.path(), caching),
                         [&] { return measure_read(read_next); });
}

Peering Links::peering(const Port& from, const Port& to) {
  const std::lock_guard lock(peering_mutex_);
  Peering& verdict = peerings_.try_emplace({&from, &to}, Peering::untested).first->second;
  if (verdict == Peering::untested) verdict = test_peering(from, to);
  return verdict;
}

Peering Links::test_peering(const Port& from, const Port& to) const {
  if (!to.device.can_read(from.device)) return Peering::absent;
  std::string fault = "it delivered wrong bytes";
  try {
    const std::optional<bool> survives = pattern_survives(to, from);
    if (!survives) return Peering::untested;
    if (*survives) return Peering::trusted;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::device_lost) throw;
    fault = error.what();
  }
  log_(LogLevel::warning,
       "the peer link from {} to {} failed its test ({}); copying through the host",
       from.device.id(), to.device.id(), fault);
  return Peering::corrupt;
}

}  // namespace hoist::transfer
