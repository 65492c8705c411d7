#pragma once

#include <chrono>
#include <string_view>

#include "base/fail.hpp"
#include "hoist/progress.hpp"

namespace hoist {

/// How long a job that is blocked goes without a report.
inline constexpr std::chrono::milliseconds progress_interval{50};

/// Throws if the application cancels. `job` is the subject of a sentence.
inline void report(const OnProgress& on_progress, const Progress& progress, std::string_view job) {
  if (on_progress && !on_progress(progress)) fail(ErrorCode::cancelled, "{} was cancelled", job);
}

}  // namespace hoist
