#include "base/trace/idleness.hpp"

#include <cstddef>
#include <numeric>
#include <utility>

#include "base/trace/coverage.hpp"

namespace hoist::trace {
namespace {

std::string_view device_of(const Trace& trace, const auto& event) {
  return trace.tracks.at(event.track).device;
}

/// Adds the events that are wanted, and returns how much more that covers.
template <class Events, class Wanted>
Seconds cover(Coverage& coverage, const Events& events, Wanted is_wanted) {
  const Seconds before = coverage.total();
  for (const auto& event : events) {
    if (is_wanted(event)) coverage.add(event.start, event.start + event.duration);
  }
  return coverage.total() - before;
}

Seconds cover_busy_time(Coverage& coverage, const Trace& trace, std::string_view device) {
  const Seconds computing = cover(coverage, trace.spans, [&](const Trace::Span& span) {
    return span.activity == Activity::compute && device_of(trace, span) == device;
  });
  return computing + cover(coverage, trace.stalls, [&](const Trace::Stall& stall) {
           return device_of(trace, stall) == device;
         });
}

}  // namespace

std::set<std::string_view> partners_of(const Trace& trace, std::string_view device) {
  std::set<std::pair<std::string_view, std::string_view>> runs;
  for (const Trace::Span& span : trace.spans) {
    if (span.activity != Activity::compute || span.model.empty()) continue;
    runs.emplace(device_of(trace, span), span.model);
  }
  std::set<std::string_view> partners;
  for (const auto& [other, model] : runs) {
    if (other != device && runs.contains({device, model})) partners.insert(other);
  }
  return partners;
}

Seconds Idleness::partners_stalled() const {
  return std::reduce(partners_stalled_by.begin(), partners_stalled_by.end());
}

Idleness explain_idleness(const Trace& trace, std::string_view device, Seconds start, Seconds end) {
  const std::set<std::string_view> partners = partners_of(trace, device);
  const auto is_partners = [&](const auto& event) {
    return partners.contains(device_of(trace, event));
  };
  Coverage explained(start, end);
  cover_busy_time(explained, trace, device);

  Idleness idleness;
  idleness.partners_computing = cover(explained, trace.spans, [&](const Trace::Span& span) {
    return span.activity == Activity::compute && is_partners(span);
  });
  for (std::size_t i = 0; i < stall_causes.size(); ++i) {
    idleness.partners_stalled_by[i] =
        cover(explained, trace.stalls, [&](const Trace::Stall& stall) {
          return stall.cause == stall_causes[i] && is_partners(stall);
        });
  }
  idleness.copying = cover(explained, trace.spans, [&](const Trace::Span& span) {
    return span.activity == Activity::copy && span.model.empty() &&
           (device_of(trace, span) == device || is_partners(span));
  });
  for (const std::string_view partner : partners) {
    Coverage busy(start, end);
    const Seconds time = cover_busy_time(busy, trace, partner);
    if (time <= idleness.its_busy_time) continue;
    idleness.busiest_partner = partner;
    idleness.its_busy_time = time;
  }
  return idleness;
}

}  // namespace hoist::trace
