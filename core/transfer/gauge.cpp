#include "transfer/gauge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

namespace hoist::transfer {
namespace {

/// Shorter stretches say more about the host's threads than about the link.
constexpr Seconds correction_period = std::chrono::milliseconds(25);

/// "LATENCY BANDWIDTH", in seconds and bytes a second.
std::string spell_link(const Link& link) {
  return fmt::format("{:.4g} {:.6g}", link.latency.count(), link.bandwidth);
}

std::optional<Link> parse_link(std::string_view text) {
  double latency = 0;
  double bandwidth = 0;
  const char* const end = text.end();
  const char* const gap = std::from_chars(text.begin(), end, latency).ptr;
  if (gap == end || std::from_chars(gap + 1, end, bandwidth).ptr != end) return std::nullopt;
  const bool is_plausible = latency >= 0 && latency < 60 && bandwidth >= 1 && bandwidth < 1e18;
  return is_plausible ? std::optional(Link{Seconds(latency), bandwidth}) : std::nullopt;
}

}  // namespace

Link Gauge::estimate() const {
  const std::lock_guard lock(mutex_);
  return link_;
}

bool Gauge::is_measured() const {
  const std::lock_guard lock(mutex_);
  return is_measured_;
}

void Gauge::set(Link measured) {
  const std::lock_guard lock(mutex_);
  link_ = {measured.latency, measured.bandwidth, measured.bandwidth};
  is_measured_ = true;
}

void Gauge::observe(std::uint64_t bytes, Seconds time) {
  const std::lock_guard lock(mutex_);
  if (link_.time(bytes) < 2 * link_.latency) return;  // too small to show the bandwidth
  observed_bytes_ += static_cast<double>(bytes);
  observed_time_ += time - link_.latency;
  if (observed_time_ < correction_period) return;

  // A busy host only ever makes a link look slower, so the best of the last periods counts. One
  // period moves the figure by a fifth at most, as a copy that fails at once looks very fast.
  std::shift_right(recent_.begin(), recent_.end(), 1);
  recent_.front() = std::exchange(observed_bytes_, 0) / std::exchange(observed_time_, {}).count();
  const double seen = std::ranges::max(recent_);
  link_.bandwidth *= std::pow(std::clamp(seen / link_.bandwidth, 0.5, 2.0), 0.25);
}

Gauge& Gauges::kept(const std::string& name, Link guess) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = entries_.try_emplace(name, guess, true);
  if (const auto stored = is_new ? parse_link(cache_.find(name).value_or("")) : std::nullopt) {
    entry->second.gauge.set(*stored);
    entry->second.stored_bandwidth = stored->bandwidth;
  }
  return entry->second.gauge;
}

Gauge& Gauges::passing(const std::string& name, Link guess) {
  const std::lock_guard lock(mutex_);
  return entries_.try_emplace(name, guess, false).first->second.gauge;
}

Link Gauges::require(Gauge& gauge, const Measurement& measure) {
  if (gauge.is_measured()) return gauge.estimate();
  const std::lock_guard turn(measuring_);
  if (const auto measured = gauge.is_measured() ? std::nullopt : measure()) {
    gauge.set(*measured);
    save();
  }
  return gauge.estimate();
}

void Gauges::save() {
  std::vector<std::pair<std::string, std::string>> changed;
  std::unique_lock lock(mutex_);
  for (auto& [name, entry] : entries_) {
    if (!entry.is_kept || !entry.gauge.is_measured()) continue;
    const Link link = entry.gauge.estimate();
    const double worth_keeping = link.bandwidth >= 0.9 * link.rated ? link.bandwidth : 0;
    if (std::abs(worth_keeping - entry.stored_bandwidth) <= worth_keeping / 10) continue;
    entry.stored_bandwidth = worth_keeping;
    changed.emplace_back(name, worth_keeping > 0 ? spell_link(link) : "stale");
  }
  lock.unlock();
  for (const auto& [name, text] : changed) cache_.store(name, text);
}

}  // namespace hoist::transfer
