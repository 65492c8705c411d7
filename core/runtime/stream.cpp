#include "hoist/stream.hpp"

#include <chrono>
#include <thread>
#include <utility>

#include "backend/stream.hpp"
#include "backend/timestamp.hpp"
#include "base/fail.hpp"
#include "memory/stream_order.hpp"
#include "schedule/scheduler.hpp"

namespace hoist {

Native Stream::native() const noexcept { return stream_->native(); }

void Stream::run(std::function<void()> kernel) const {
  stream_->run(schedule::Scheduler::blame_issuer(*stream_, std::move(kernel)));
}

void Stream::keep(const Buffer& buffer) const {
  if (auto memory = memory::hold_for(buffer, *stream_)) stream_->retain({std::move(memory)});
}

void Stream::occupy(Seconds duration) const {
  if (!(duration >= Seconds{} && duration <= std::chrono::hours(24))) {
    fail(ErrorCode::invalid_argument, "a stream can be occupied for up to a day, not {} seconds",
         duration.count());
  }
  const auto nanoseconds = std::chrono::round<std::chrono::nanoseconds>(duration);
  const backend::Device& device = stream_->device();
  if (device.capabilities().occupy) {
    stream_->queue("occupy a stream", device.groups().occupy.stream_occupy,
                   static_cast<std::uint64_t>(nanoseconds.count()));
  } else {
    synchronize();
    std::this_thread::sleep_for(nanoseconds);
  }
}

Timestamp Stream::timestamp() const { return Timestamp(backend::Timestamp::record(stream_)); }

Seconds Timestamp::since(const Timestamp& earlier) const {
  if (&earlier.timestamp_->device() != &timestamp_->device()) {
    fail(ErrorCode::invalid_argument, "{} and {} have different clocks",
         earlier.timestamp_->device().id(), timestamp_->device().id());
  }
  return timestamp_->since(*earlier.timestamp_);
}

void Stream::synchronize() const { stream_->synchronize(); }

}  // namespace hoist
