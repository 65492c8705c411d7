// From a trace to figures, and from those to words.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "base/trace/coverage.hpp"
#include "base/trace/event.hpp"
#include "hoist/trace.hpp"

namespace hoist {
namespace {

/// Stalls below this share of the time are not worth acting on.
constexpr double negligible = 0.05;

Seconds end_of(const auto& event) { return event.start + event.duration; }

/// Judges one device.
class Judge {
 public:
  Judge(const Trace& trace, const std::string& device) : trace_(trace) { verdict_.device = device; }

  /// False if the device neither computed nor stalled.
  bool measure() {
    choose_window();
    if (verdict_.start >= verdict_.end) return false;
    measure_streams();
    measure_transfers();
    return true;
  }

  Verdict pronounce() && {
    verdict_.bound_by = bottleneck();
    summarize();
    advise();
    if (passes_ == 0 && verdict_.stalled > negligible * length()) {
      verdict_.advice.insert(verdict_.advice.begin(),
                             "Trace more passes: this was the first, which loads every weight.");
    }
    return std::move(verdict_);
  }

 private:
  [[nodiscard]] bool is_here(const auto& event) const {
    return trace_.tracks.at(event.track).device == verdict_.device;
  }
  [[nodiscard]] Seconds length() const { return verdict_.end - verdict_.start; }
  [[nodiscard]] std::string share(Seconds time) const {
    return fmt::format("{:.0f}%", 100 * (time / length()));
  }

  /// A model's first pass ends with the last lease of a group that is new.
  void choose_window() {
    struct Passes {
      std::map<std::string_view, unsigned> leases;  // of each group
      Seconds first_ends{};
      bool has_more = false;
    };
    std::map<std::string_view, Passes> models;
    verdict_.start = Seconds::max();
    const auto include = [&](const auto& event) {
      verdict_.start = std::min(verdict_.start, event.start);
      verdict_.end = std::max(verdict_.end, end_of(event));
    };
    for (const Trace::Stall& stall : trace_.stalls) {
      if (is_here(stall)) include(stall);
    }
    for (const Trace::Span& span : trace_.spans) {
      if (!is_here(span) || span.activity != Activity::compute) continue;
      include(span);
      if (span.model.empty() || span.resumes) continue;
      Passes& model = models[span.model];
      model.has_more = model.leases[span.name]++ > 0;
      if (!model.has_more) model.first_ends = end_of(span);
    }

    // In a pipeline, the model with the most passes sets the pace.
    Seconds steady_from = verdict_.start;
    for (const auto& [name, model] : models) {
      std::vector<unsigned> counts;
      counts.reserve(model.leases.size());
      for (const auto& [group, count] : model.leases) counts.push_back(count);
      std::ranges::sort(counts);
      const unsigned later = counts[counts.size() / 2] - 1;
      if (!model.has_more || later <= passes_ || model.first_ends >= verdict_.end) continue;
      passes_ = later;
      steady_from = model.first_ends;
    }
    verdict_.start = steady_from;
  }

  /// While one stream computes, another's stall costs the device nothing.
  void measure_streams() {
    trace::Coverage busy(verdict_.start, verdict_.end);
    for (const Trace::Span& span : trace_.spans) {
      if (is_here(span) && span.activity == Activity::compute) busy.add(span.start, end_of(span));
    }
    verdict_.computing = busy.total();
    Seconds on_all_streams{};
    for (const Trace::Stall& stall : trace_.stalls) {
      if (!is_here(stall)) continue;
      const Seconds inside = busy.add(stall.start, end_of(stall));
      verdict_.stalled_by.at(static_cast<std::size_t>(stall.cause)) += inside;
      on_all_streams += inside;
    }
    verdict_.stalled = std::max(busy.total() - verdict_.computing, Seconds{});
    verdict_.idle = std::max(length() - verdict_.computing - verdict_.stalled, Seconds{});
    if (on_all_streams == Seconds{}) return;
    for (Seconds& time : verdict_.stalled_by) time *= verdict_.stalled / on_all_streams;
  }

  void measure_transfers() {
    const auto total = [&](Activity activity, std::string_view device) {
      trace::Coverage time(verdict_.start, verdict_.end);
      double bytes = 0;
      for (const Trace::Span& span : trace_.spans) {
        if (span.activity != activity || trace_.tracks.at(span.track).device != device) continue;
        const Seconds inside = time.add(span.start, end_of(span));
        if (inside > Seconds{}) bytes += static_cast<double>(span.bytes) * (inside / span.duration);
      }
      return std::pair(time.total(), static_cast<std::uint64_t>(std::round(bytes)));
    };
    std::tie(verdict_.copying, verdict_.bytes_copied) = total(Activity::copy, verdict_.device);
    std::tie(verdict_.reading, verdict_.bytes_read) = total(Activity::read, trace::host);
  }

  [[nodiscard]] Bottleneck bottleneck() const {
    const Verdict& v = verdict_;
    if (v.idle > std::max(v.computing, v.stalled)) return Bottleneck::application;
    if (v.stalled <= negligible * length()) return Bottleneck::compute;
    constexpr std::array by_cause{Bottleneck::link,   Bottleneck::disk,  Bottleneck::conversion,
                                  Bottleneck::memory, Bottleneck::order, Bottleneck::queue};
    return by_cause[std::ranges::max_element(v.stalled_by) - v.stalled_by.begin()];
  }

  void summarize() {
    constexpr std::array culprits{"compute",
                                  "the link",
                                  "the disk",
                                  "conversion on the host",
                                  "a lack of device memory",
                                  "an order that was not foreseen",
                                  "loads that wait for their turn",
                                  "the application"};
    Verdict& v = verdict_;
    v.summary = fmt::format(
        "{}{} is bound by {}. In {} it computed for {}, waited for weights for {} and was idle for "
        "{}.",
        v.device, std::ranges::count(trace_.simulated, v.device) > 0 ? " (simulated)" : "",
        culprits[static_cast<std::size_t>(v.bound_by)], format_duration(length()),
        share(v.computing), share(v.stalled), share(v.idle));
    const auto describe = [&](std::string_view who, Seconds time, std::uint64_t bytes) {
      if (bytes == 0) return;
      v.summary +=
          fmt::format(" {} {} in {} of that time, at {}.", who, format_size(bytes), share(time),
                      format_bandwidth(static_cast<double>(bytes) / time.count()));
    };
    describe("The link moved", v.copying, v.bytes_copied);
    describe("The host read", v.reading, v.bytes_read);
  }

  /// Moving `bytes` took `time`, of which only as much as the kernels take can hide behind them.
  [[nodiscard]] std::string more_memory(std::string_view where, Seconds time,
                                        std::uint64_t bytes) const {
    if (passes_ == 0 || time <= verdict_.computing) {
      return fmt::format("{}, so that less has to move and loads can start sooner.", where);
    }
    const double excess = static_cast<double>(bytes) / passes_ * (1 - verdict_.computing / time);
    return fmt::format("{} by about {}, and the rest would move while the kernels run.", where,
                       format_size(static_cast<std::uint64_t>(excess)));
  }

  void advise() {
    const Verdict& v = verdict_;
    const std::string budget = more_memory("Raise the device's budget", v.copying, v.bytes_copied);
    const std::string narrower = "Store the weights in a narrower dtype or a quantized layout.";
    switch (v.bound_by) {
      case Bottleneck::compute:
        verdict_.advice = {
            "Only faster kernels or a faster device would help; more memory would not."};
        break;
      case Bottleneck::link:
        verdict_.advice = {budget, narrower, "Give each pass more work, such as a larger batch."};
        break;
      case Bottleneck::disk:
        verdict_.advice = {
            more_memory(v.bytes_copied > 0 ? "Raise host.weights" : "Raise the device's budget",
                        v.reading, v.bytes_read),
            "Put the checkpoint on a faster disk.", narrower};
        break;
      case Bottleneck::conversion:
        verdict_.advice = {
            "Convert the checkpoint once, with hoist convert, to the dtype it runs in.",
            "Raise host.weights, which keeps converted weights, or host.threads."};
        break;
      case Bottleneck::memory:
        verdict_.advice = {budget,
                           "Use smaller groups, hold fewer leases at once, or unload other "
                           "models."};
        break;
      case Bottleneck::order:
        verdict_.advice = {
            "Leave prefetch on, and lease the groups in the same order in every pass.",
            "Raise the device's budget, so that more groups are resident."};
        break;
      case Bottleneck::queue:
        verdict_.advice = {
            "Check that the device's queue is not paused, and that the host's "
            "processors are not all taken by other work."};
        break;
      case Bottleneck::application:
        verdict_.advice = {
            "Queue work further ahead, and synchronize less often. Kernels that are "
            "queued outside leases and operations count as idle time."};
        break;
    }
  }

  const Trace& trace_;
  Verdict verdict_;
  unsigned passes_ = 0;  // in the window; 0 if that is the first
};

}  // namespace

std::vector<Verdict> judge(const Trace& trace) {
  std::vector<Verdict> verdicts;
  std::set<std::string_view> seen{trace::host};
  for (const Trace::Track& track : trace.tracks) {
    if (!seen.insert(track.device).second) continue;
    Judge one(trace, track.device);
    if (one.measure()) verdicts.push_back(std::move(one).pronounce());
  }
  return verdicts;
}

}  // namespace hoist
