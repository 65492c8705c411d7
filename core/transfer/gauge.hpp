#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/cache_file.hpp"
#include "transfer/link.hpp"

namespace hoist::transfer {

/// What is believed of one link: a guess until it is measured, and from then on corrected by the
/// transfers that cross it. Any thread may use it.
class Gauge {
 public:
  explicit Gauge(Link guess) : link_(guess) {}

  [[nodiscard]] Link estimate() const;
  [[nodiscard]] bool is_measured() const;
  void set(Link measured);
  /// One copy had the link to itself for this long.
  void observe(std::uint64_t bytes, Seconds time);

 private:
  mutable std::mutex mutex_;  // guards all below
  Link link_;
  bool is_measured_ = false;
  double observed_bytes_ = 0;  // since the last correction
  Seconds observed_time_{};
  std::array<double, 4> recent_{};  // bandwidths
};

/// The gauges of a runtime, and the file in which they outlive it.
class Gauges {
 public:
  /// Empty if the link cannot be measured now.
  using Measurement = std::function<std::optional<Link>()>;

  Gauges(std::filesystem::path file, const Log& log)
      : cache_(std::move(file), "hoist-links 1", log) {}

  /// The gauge of that name, made from the cache or else the guess. It lives as long as this does.
  Gauge& kept(const std::string& name, Link guess);
  /// The same for a link whose speed another process has no use for.
  Gauge& passing(const std::string& name, Link guess);
  /// Measures the link, unless that has been done. Measurements take turns, as they would disturb
  /// one another.
  Link require(Gauge& gauge, const Measurement& measure);
  /// Stores the figures that are new or have risen. One that has fallen is dropped, to be measured
  /// again: the host may only have been busy, and a link that routes avoid is never corrected.
  void save();

 private:
  struct Entry {
    Entry(Link guess, bool kept) : gauge(guess), is_kept(kept) {}
    Gauge gauge;
    bool is_kept;
    double stored_bandwidth = 0;
  };

  CacheFile cache_;
  std::mutex measuring_;  // taken first
  std::mutex mutex_;      // guards entries_
  std::map<std::string, Entry> entries_;
};

}  // namespace hoist::transfer
