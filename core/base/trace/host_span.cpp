#include "base/trace/host_span.hpp"

#include <utility>

namespace hoist::trace {

HostSpan::HostSpan(Recorder& recorder, Activity activity, const Subject& subject,
                   std::uint64_t bytes) noexcept {
  if (!recorder.is_on()) return;
  recorder_ = &recorder;
  outer_ = std::exchange(current, this);
  event_ = {.activity = activity,
            .device = host,
            .model = subject.model,
            .name = subject.name,
            .start = Clock::now(),
            .bytes = bytes};
}

HostSpan::~HostSpan() {
  if (recorder_ == nullptr) return;
  current = outer_;
  event_.end = Clock::now();
  if (bytes_read_ > 0 && event_.activity != Activity::read) {
    Event read = event_;
    read.activity = Activity::read;
    read.bytes = bytes_read_;
    read.end = event_.start += reading_;
    recorder_->add(read);
  }
  recorder_->add(event_);
}

HostSpan::Read::Read(std::uint64_t bytes) noexcept : span_(std::exchange(current, nullptr)) {
  if (span_ == nullptr) return;
  span_->bytes_read_ += bytes;
  start_ = Clock::now();
}

HostSpan::Read::~Read() {
  current = span_;
  if (span_ != nullptr) span_->reading_ += Clock::now() - start_;
}

}  // namespace hoist::trace
