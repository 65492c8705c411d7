// From a trace to figures, and from those to words.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/trace/coverage.hpp"
#include "base/trace/event.hpp"
#include "base/trace/idleness.hpp"
#include "base/trace/window.hpp"
#include "hoist/trace.hpp"

namespace hoist {
namespace {

/// Stalls below this share of the time are not worth acting on.
constexpr double negligible = 0.05;
/// A device that is busy for more of the time gains little from being given more at once.
constexpr double saturated = 0.8;

Seconds end_of(const auto& event) { return event.start + event.duration; }

Bottleneck most_of(const std::array<Seconds, stall_causes.size()>& stalled_by) {
  constexpr std::array by_cause{Bottleneck::link,   Bottleneck::disk,  Bottleneck::conversion,
                                Bottleneck::memory, Bottleneck::order, Bottleneck::queue};
  return by_cause[std::ranges::max_element(stalled_by) - stalled_by.begin()];
}

/// Judges one device.
class Judge {
 public:
  Judge(const Trace& trace, const std::string& device) : trace_(trace) { verdict_.device = device; }

  /// False if the device neither computed nor stalled.
  bool measure() {
    const trace::Window window = trace::steady_window(trace_, verdict_.device);
    if (window.start >= window.end) return false;
    verdict_.start = window.start;
    verdict_.end = window.end;
    passes_ = window.passes;
    measure_streams();
    measure_transfers();
    idleness_ = trace::explain_idleness(trace_, verdict_.device, window.start, window.end);
    return true;
  }

  Verdict pronounce() && {
    const Occupation occupation = main_occupation();
    verdict_.bound_by = bottleneck(occupation);
    summarize(occupation);
    if (occupation == Occupation::tensors) {
      verdict_.advice = {
          "Copy less that is not weights, such as inputs, results and activations, or queue "
          "other work meanwhile."};
    } else if (occupation != Occupation::partners) {
      advise();
    }
    if (occupation == Occupation::partners ||
        (occupation == Occupation::leases && waits_for_partners())) {
      advise_on_partners();
    }
    if (passes_ == 0 && verdict_.stalled > negligible * length()) {
      verdict_.advice.insert(verdict_.advice.begin(),
                             "Trace more passes: this was the first, which loads every weight.");
    }
    return std::move(verdict_);
  }

 private:
  /// Its own leases, or else what most of its idle time went to.
  enum class Occupation : std::uint8_t { leases, partners, tensors, nothing };

  [[nodiscard]] bool is_here(const auto& event) const {
    return trace_.tracks.at(event.track).device == verdict_.device;
  }
  [[nodiscard]] Seconds length() const { return verdict_.end - verdict_.start; }
  [[nodiscard]] std::string share(Seconds time) const {
    return fmt::format("{:.0f}%", 100 * (time / length()));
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

  [[nodiscard]] Occupation main_occupation() const {
    const Verdict& v = verdict_;
    if (v.idle <= std::max(v.computing, v.stalled)) return Occupation::leases;
    const Seconds waiting = idleness_.waiting();
    if (v.idle - waiting - idleness_.copying >= std::max(waiting, idleness_.copying)) {
      return Occupation::nothing;
    }
    return waiting >= idleness_.copying ? Occupation::partners : Occupation::tensors;
  }

  [[nodiscard]] bool waits_for_partners() const {
    return idleness_.waiting() > std::max(negligible * length(), verdict_.stalled);
  }

  [[nodiscard]] Bottleneck bottleneck(Occupation occupation) const {
    if (occupation == Occupation::nothing) return Bottleneck::application;
    if (occupation == Occupation::tensors) return Bottleneck::link;
    const bool is_own = occupation == Occupation::leases;
    const Seconds stalled = is_own ? verdict_.stalled : idleness_.partners_stalled();
    if (stalled <= negligible * length()) return Bottleneck::compute;
    return most_of(is_own ? verdict_.stalled_by : idleness_.partners_stalled_by);
  }

  void summarize(Occupation occupation) {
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
        "{}{} is bound by {}{}. In {} it computed for {}, waited for weights for {} and was idle "
        "for {}.",
        v.device, std::ranges::count(trace_.simulated, v.device) > 0 ? " (simulated)" : "",
        culprits[static_cast<std::size_t>(v.bound_by)],
        occupation == Occupation::partners ? " on another device" : "", format_duration(length()),
        share(v.computing), share(v.stalled), share(v.idle));
    if (idleness_.waiting() > negligible * length()) {
      v.summary += fmt::format(" It was idle while another device ran the model for {}.",
                               share(idleness_.waiting()));
    }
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

  /// What it would take to keep all that was read, which may have been narrowed on its way.
  [[nodiscard]] std::uint64_t bytes_to_keep() const {
    const Verdict& v = verdict_;
    return v.bytes_copied > 0 ? std::min(v.bytes_read, v.bytes_copied) : v.bytes_read;
  }

  /// Not if it has room already for what is read, as on a device whose memory is the host's.
  [[nodiscard]] bool would_host_weights_help() const {
    const auto latest = [&](std::string_view name) -> std::uint64_t {
      const auto found = std::ranges::find(trace_.counters, name, &Trace::Counter::name);
      const bool is_known = found != trace_.counters.end() && !found->samples.empty();
      return is_known ? found->samples.back().bytes : 0;
    };
    const std::uint64_t room = excess(latest("weights budget"), latest("weights"));
    return verdict_.bytes_copied > 0 && room <= bytes_to_keep() / std::max(passes_, 1U);
  }

  void advise() {
    const Verdict& v = verdict_;
    const std::string budget = more_memory("Raise the device's budget", v.copying, v.bytes_copied);
    const std::string narrower = "Store the weights in a narrower dtype or a quantized layout.";
    switch (v.bound_by) {
      case Bottleneck::compute:
        verdict_.advice = {
            waits_for_partners()
                ? "Use faster kernels or a faster device; more memory would not help."
                : "Only faster kernels or a faster device would help; more memory would not."};
        break;
      case Bottleneck::link:
        verdict_.advice = {budget, narrower, "Give each pass more work, such as a larger batch."};
        break;
      case Bottleneck::disk:
        verdict_.advice = {more_memory(would_host_weights_help() ? "Raise host.weights"
                                                                 : "Raise the device's budget",
                                       v.reading, bytes_to_keep()),
                           "Put the checkpoint on a faster disk.", narrower};
        break;
      case Bottleneck::conversion:
        verdict_.advice = {
            "Convert the checkpoint once, with hoist convert, to the dtype it runs in.",
            would_host_weights_help()
                ? "Raise host.weights, which keeps converted weights, or host.threads."
                : "Raise the device's budget, or host.threads."};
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

  void advise_on_partners() {
    verdict_.advice.insert(
        verdict_.advice.begin(),
        idleness_.its_busy_time > saturated * length()
            ? fmt::format("Speed up {}, which sets the pace, or give it less of the work.",
                          idleness_.busiest_partner)
            : "Run more micro-batches at once, so that the devices work at the same time.");
  }

  const Trace& trace_;
  Verdict verdict_;
  trace::Idleness idleness_;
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
