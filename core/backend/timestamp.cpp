#include "backend/timestamp.hpp"

#include "hoist/error.hpp"

namespace hoist::backend {

std::shared_ptr<const Timestamp> Timestamp::record(const std::shared_ptr<Stream>& stream) {
  const auto timestamp = record_unmarked(stream);
  timestamp->secure();
  return timestamp;
}

std::shared_ptr<Timestamp> Timestamp::record_unmarked(const std::shared_ptr<Stream>& stream) {
  auto timestamp = std::make_shared<Timestamp>();
  const auto device = stream->device().shared_from_this();
  hoist_timestamp* handle = nullptr;
  stream->queue("record a timestamp", device->groups().timing.timestamp_record, &handle);
  timestamp->handle_.reset(handle, [device](hoist_timestamp* done) {
    device->release(device->groups().timing.timestamp_free, done);
  });
  timestamp->stream_ = stream;
  return timestamp;
}

void Timestamp::secure() { tick_ = stream_->retain({handle_}); }

bool Timestamp::is_settled() const try {
  return stream_->has_reached(tick_);
} catch (const Error&) {
  return true;
}

std::chrono::nanoseconds Timestamp::since(const Timestamp& earlier) const {
  earlier.stream_->wait(earlier.tick_);
  stream_->wait(tick_);
  return since_reached(earlier);
}

std::chrono::nanoseconds Timestamp::since_reached(const Timestamp& earlier) const {
  std::uint64_t nanoseconds = 0;
  device().call("read timestamps", device().groups().timing.timestamp_elapsed,
                earlier.handle_.get(), handle_.get(), &nanoseconds);
  return std::chrono::nanoseconds(nanoseconds);
}

}  // namespace hoist::backend
