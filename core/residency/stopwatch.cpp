#include "residency/stopwatch.hpp"

#include <utility>

#include "hoist/units.hpp"

namespace hoist::residency {

using backend::Timestamp;

void Stopwatch::start(const std::shared_ptr<backend::Stream>& stream,
                      std::uint64_t position) noexcept try {
  std::optional<Stamps> lap = Stamps{position, stream, Timestamp::record(stream), nullptr};
  const std::lock_guard lock(mutex_);
  running_.swap(lap);
  is_in_use_ = true;
} catch (const std::exception&) {
  return;
}

void Stopwatch::stop(std::optional<std::uint64_t> position) noexcept try {
  std::optional<Stamps> lap;
  {
    const std::lock_guard lock(mutex_);
    if (!running_ || running_->position != position.value_or(running_->position)) return;
    running_.swap(lap);
  }
  lap->end = Timestamp::record(lap->stream);
  const std::lock_guard lock(mutex_);
  stopped_.push_back(std::move(*lap));
  is_in_use_ = true;
} catch (const std::exception&) {
  return;
}

std::optional<Stopwatch::Stamps> Stopwatch::take_finished() {
  const std::lock_guard lock(mutex_);
  is_in_use_ = running_ || !stopped_.empty();
  if (stopped_.empty() || !stopped_.front().end->is_settled()) return std::nullopt;
  Stamps lap = std::move(stopped_.front());
  stopped_.pop_front();
  return lap;
}

std::vector<Stopwatch::Lap> Stopwatch::read() noexcept try {
  std::vector<Lap> laps;
  while (const std::optional<Stamps> lap = take_finished()) {
    laps.push_back({lap->position, Seconds(lap->end->since(*lap->start)).count()});
  }
  return laps;
} catch (const std::exception&) {
  const std::lock_guard lock(mutex_);
  stopped_.clear();
  return {};
}

}  // namespace hoist::residency
