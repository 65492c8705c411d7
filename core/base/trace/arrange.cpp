#include "base/trace/arrange.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <tuple>
#include <utility>
#include <vector>

#include "base/text.hpp"

namespace hoist::trace {
namespace {

using Events = std::vector<const Event*>;

/// Of two that start together, the longer comes first, and so encloses the other.
bool starts_sooner(const Event* one, const Event* other) {
  return std::tie(one->start, other->end) < std::tie(other->start, one->end);
}

/// Work too short for the device's clock may all have one time, where the last would hide the rest.
/// This puts it one after another, as copies in `moved`. The events are in their stream's order.
void separate_instants(Events& events, std::deque<Event>& moved) {
  constexpr std::chrono::nanoseconds instant(1);
  Clock::time_point taken_until = Clock::time_point::min();
  for (const Event*& event : events) {
    if (event->end - event->start != instant) continue;
    if (event->start < taken_until) {
      Event& later = moved.emplace_back(*event);
      later.start = taken_until;
      later.end = taken_until + instant;
      event = &later;
    }
    taken_until = event->end;
  }
}

class Arranger {
 public:
  Arranger(Clock::time_point origin, Clock::time_point first, Clock::time_point last)
      : origin_(origin), first_(first), last_(last) {
    trace.start = first - origin;
    trace.end = last - origin;
  }

  /// At any time, the track shows the event that started last.
  void add_track(std::string_view device, std::string_view name, const Events& events) {
    trace.tracks.push_back({printable(device), printable(name)});
    std::vector<std::pair<const Event*, bool>> open;  // and whether a piece of it has been shown
    Clock::time_point now = first_;
    const auto advance_to = [&](Clock::time_point time) {
      while (!open.empty() && now < time) {
        auto& [event, resumes] = open.back();
        const Clock::time_point end = std::min(event->end, time);
        if (now < end)
          add_piece(*event, std::exchange(now, end), end, std::exchange(resumes, true));
        if (event->end <= now) open.pop_back();
      }
      now = std::max(now, time);
    };
    for (const Event* event : events) {
      advance_to(std::min(event->start, last_));
      open.emplace_back(event, false);
    }
    advance_to(last_);
  }

  /// The host's threads come and go, so each event goes on the first track that is free.
  void add_threads(const Events& events) {
    std::vector<Events> threads;
    for (const Event* event : events) {
      const auto free = std::ranges::find_if(
          threads, [&](const Events& thread) { return thread.back()->end <= event->start; });
      (free != threads.end() ? *free : threads.emplace_back()).push_back(event);
    }
    for (std::size_t i = 0; i < threads.size(); ++i) {
      add_track(host, "thread " + std::to_string(i + 1), threads[i]);
    }
  }

  void add_counter(const CounterName& name, std::uint64_t last_value, const Events& changes) {
    std::vector<Trace::Counter::Sample> samples;
    std::uint64_t value = last_value;
    for (auto change = changes.rbegin(); change != changes.rend() && (*change)->end > first_;
         ++change) {
      samples.push_back({(*change)->end - origin_, value});
      value -= (*change)->bytes;
    }
    samples.push_back({trace.start, value});
    std::ranges::reverse(samples);
    trace.counters.push_back(
        {printable(name.device), name.name, printable(name.model), std::move(samples)});
  }

  Trace trace;

 private:
  void add_piece(const Event& event, Clock::time_point start, Clock::time_point end, bool resumes) {
    const std::size_t track = trace.tracks.size() - 1;
    if (event.kind == Event::Kind::stall) {
      trace.stalls.push_back({track, event.cause, printable(event.name), printable(event.model),
                              start - origin_, end - start});
    } else {
      trace.spans.push_back({track, event.activity, printable(event.name), printable(event.model),
                             start - origin_, end - start, resumes ? 0 : event.bytes, resumes});
    }
  }

  Clock::time_point origin_;
  Clock::time_point first_;
  Clock::time_point last_;
};

using TrackName = std::pair<std::string_view, std::string_view>;

struct InNaturalOrder {
  bool operator()(const TrackName& one, const TrackName& other) const noexcept {
    return one.first != other.first ? natural_less(one.first, other.first)
                                    : natural_less(one.second, other.second);
  }
};

}  // namespace

Trace arrange(const Journal& journal, const Readings& levels, Clock::time_point start,
              Clock::time_point end) {
  std::map<TrackName, Events, InNaturalOrder> streams;
  Events on_host;
  std::map<CounterName, Events> counters;
  for (const auto& [name, value] : levels) counters.try_emplace(name);
  for (const Event& event : journal.events()) {
    if (event.kind == Event::Kind::change) {
      counters[{std::string(event.device), std::string(event.name), std::string(event.model)}]
          .push_back(&event);
    } else {
      (event.track.empty() ? on_host : streams[{event.device, event.track}]).push_back(&event);
    }
  }

  Arranger arranger(start, std::clamp(journal.complete_since(), start, end), end);
  for (auto& [name, events] : streams) {
    std::deque<Event> moved;
    separate_instants(events, moved);
    std::ranges::sort(events, starts_sooner);
    arranger.add_track(name.first, name.second, events);
  }
  std::ranges::sort(on_host, starts_sooner);
  arranger.add_threads(on_host);
  for (const auto& [name, changes] : counters) {
    const auto level = levels.find(name);
    arranger.add_counter(name, level != levels.end() ? level->second : 0, changes);
  }

  const auto by_start = [](const auto& one) { return std::pair(one.start, one.track); };
  std::ranges::sort(arranger.trace.spans, {}, by_start);
  std::ranges::sort(arranger.trace.stalls, {}, by_start);
  return std::move(arranger.trace);
}

}  // namespace hoist::trace
