// Which part of a trace is judged.
#pragma once

#include <string_view>

#include "hoist/trace.hpp"

namespace hoist::trace {

struct Window {
  Seconds start = Seconds::max();
  Seconds end{};
  unsigned passes = 0;  ///< 0 if it has only the first
};

/// The time in which a device computed or stalled, less the first pass if there are later ones.
/// That pass lasts until the device's partners have finished theirs. It ends before it starts if
/// there is no such time.
Window steady_window(const Trace& trace, std::string_view device);

}  // namespace hoist::trace
