#include "base/trace/recorder.hpp"

#include <utility>

namespace hoist::trace {

void Recorder::start() {
  const std::lock_guard lock(mutex_);
  if (is_on()) return;
  dropped_before_ += dropped_now();
  lost_ = 0;
  journal_.emplace(limit_);
  started_ = Clock::now();
  is_on_ = true;
}

void Recorder::stop() {
  const std::lock_guard lock(mutex_);
  if (!is_on()) return;
  levels_at_stop_ = read_levels();
  stopped_ = Clock::now();
  is_on_ = false;
}

// It works on a copy, so that those who record wait only for that.
Trace Recorder::snapshot() const {
  std::unique_lock lock(mutex_);
  if (!journal_) return {};
  const Journal journal = *journal_;
  const Readings levels = is_on() ? read_levels() : levels_at_stop_;
  const Clock::time_point start = started_;
  const Clock::time_point end = is_on() ? Clock::now() : stopped_;
  const std::uint64_t dropped = dropped_now();
  lock.unlock();

  Trace trace = arrange(journal, levels, start, end);
  trace.dropped = dropped;
  return trace;
}

void Recorder::add(const Event& event) noexcept {
  const std::lock_guard lock(mutex_);
  append(event);
}

void Recorder::add_wait_for_loads(Event stall) noexcept try {
  const std::lock_guard lock(mutex_);
  if (journal_) stall.cause = blame(stall, journal_->events());
  append(stall);
} catch (const std::exception&) {
  note_loss(1);
}

void Recorder::append(const Event& event) noexcept try {
  if (!is_on() || !journal_) return;
  journal_->add(event);
  if (event.kind != Event::Kind::stall) return;
  StallTotal& total = stalls_[std::string(event.device)][static_cast<std::size_t>(event.cause)];
  ++total.count;
  total.time += event.end - event.start;
} catch (const std::exception&) {
  ++lost_;
}

void Recorder::note_loss(std::uint64_t events) noexcept {
  const std::lock_guard lock(mutex_);
  if (is_on()) lost_ += events;
}

StallTotals Recorder::stalls_of(std::string_view device) const {
  const std::lock_guard lock(mutex_);
  const auto found = stalls_.find(device);
  return found != stalls_.end() ? found->second : StallTotals{};
}

std::uint64_t Recorder::dropped() const {
  const std::lock_guard lock(mutex_);
  return dropped_before_ + dropped_now();
}

std::uint64_t Recorder::dropped_now() const noexcept {
  return lost_ + (journal_ ? journal_->dropped() : 0);
}

Readings Recorder::read_levels() const {
  Readings readings;
  for (const Level* level : levels_) readings[level->name_] += level->bytes_;
  return readings;
}

Level::Level(std::shared_ptr<Recorder> recorder, std::string_view device, std::string_view name,
             std::string_view model)
    : recorder_(std::move(recorder)),
      name_{std::string(device), std::string(name), std::string(Journal::clip(model))} {
  const std::lock_guard lock(recorder_->mutex_);
  recorder_->levels_.insert(this);
}

Level::~Level() {
  set(0);
  const std::lock_guard lock(recorder_->mutex_);
  recorder_->levels_.erase(this);
}

void Level::set(std::uint64_t bytes) noexcept {
  if (!recorder_->is_on()) return bytes_.store(bytes, std::memory_order_relaxed);
  if (bytes == bytes_) return;
  const std::lock_guard lock(recorder_->mutex_);
  recorder_->append({.kind = Event::Kind::change,
                     .device = name_.device,
                     .model = name_.model,
                     .name = name_.name,
                     .end = Clock::now(),
                     .bytes = bytes - bytes_.exchange(bytes)});
}

}  // namespace hoist::trace
