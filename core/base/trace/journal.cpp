#include "base/trace/journal.hpp"

#include <algorithm>
#include <array>

#include "base/trace/coverage.hpp"

namespace hoist::trace {
namespace {

/// What a name takes besides its characters: a node of the map, and the allocator's share.
constexpr std::uint64_t name_overhead = 128;
/// The same for an event, in a block of the deque.
constexpr std::uint64_t event_bytes = sizeof(Event) + 8;

auto names_of(auto& event) {
  return std::array{&event.device, &event.track, &event.model, &event.name};
}

}  // namespace

Journal::Journal(const Journal& other)
    : limit_(other.limit_), dropped_(other.dropped_), complete_since_(other.complete_since_) {
  for (const Event& event : other.events_) add(event);
}

void Journal::add(Event event) {
  for (std::string_view* name : names_of(event)) keep(*name);
  events_.push_back(event);
  bytes_ += event_bytes;
  while (bytes_ > limit_ && !events_.empty()) drop_oldest();
}

void Journal::keep(std::string_view& name) {
  name = clip(name);
  if (name.empty()) return;
  auto known = uses_.find(name);
  if (known == uses_.end()) {
    known = uses_.emplace(name, 0).first;
    bytes_ += name.size() + name_overhead;
  }
  ++known->second;
  name = known->first;
}

void Journal::let_go(std::string_view name) noexcept {
  const auto known = uses_.find(name);
  if (known == uses_.end() || --known->second > 0) return;
  bytes_ -= name.size() + name_overhead;
  uses_.erase(known);
}

void Journal::drop_oldest() noexcept {
  const Event& oldest = events_.front();
  complete_since_ = std::max(complete_since_, oldest.end);
  for (const std::string_view* name : names_of(oldest)) let_go(*name);
  events_.pop_front();
  bytes_ -= event_bytes;
  ++dropped_;
}

StallCause blame(const Event& stall, const std::deque<Event>& earlier) {
  // The device's events become known late and in batches, so the journal is only roughly in order.
  constexpr auto disorder = std::chrono::milliseconds(100);
  constexpr std::size_t most = 2048;

  const Seconds length = stall.end - stall.start;
  Coverage copying({}, length);
  Coverage reading({}, length);
  Coverage converting({}, length);
  for (std::size_t back = 1; back <= std::min(earlier.size(), most); ++back) {
    const Event& event = earlier[earlier.size() - back];
    if (event.end + disorder < stall.start) break;
    const bool is_on_host = event.device == host;
    if (event.kind != Event::Kind::span || !(is_on_host || event.device == stall.device)) continue;
    Coverage* coverage = event.activity == Activity::read      ? &reading
                         : event.activity == Activity::convert ? &converting
                         : event.activity == Activity::copy    ? &copying
                                                               : nullptr;
    if (coverage != nullptr) coverage->add(event.start - stall.start, event.end - stall.start);
  }

  // While the link is busy, the host's work is for later loads.
  const Seconds link = copying.total();
  const Seconds disk = reading.total();
  const Seconds conversion = converting.total();
  if (link + disk + conversion < 0.25 * length) return StallCause::queue;
  if (link >= std::min(0.8 * length, std::max(disk, conversion))) return StallCause::link;
  return disk >= conversion ? StallCause::disk : StallCause::conversion;
}

}  // namespace hoist::trace
