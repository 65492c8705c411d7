#pragma once

#include <cstdint>

#include "base/trace/recorder.hpp"

namespace hoist::trace {

/// Records what this thread does in a scope, if a trace is running.
///
/// Casts and patches read their files in many small pieces as they go. Those are summed, and shown
/// as one read at the start of the span.
class HostSpan {
 public:
  /// `subject` outlives it.
  HostSpan(Recorder& recorder, Activity activity, const Subject& subject,
           std::uint64_t bytes = 0) noexcept;
  HostSpan(const HostSpan&) = delete;
  HostSpan& operator=(const HostSpan&) = delete;
  ~HostSpan();

  /// Marks a scope as the reading of a file, for the span that this thread is in, if any.
  class Read {
   public:
    explicit Read(std::uint64_t bytes) noexcept;
    Read(const Read&) = delete;
    Read& operator=(const Read&) = delete;
    ~Read();

   private:
    HostSpan* span_;  // hidden meanwhile, so that reads may nest
    Clock::time_point start_{};
  };

 private:
  static inline thread_local HostSpan* current = nullptr;

  Recorder* recorder_ = nullptr;  // null if it records nothing
  HostSpan* outer_ = nullptr;
  Event event_;
  Clock::duration reading_{};
  std::uint64_t bytes_read_ = 0;
};

}  // namespace hoist::trace
