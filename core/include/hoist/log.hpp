// Where a runtime's messages go.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace hoist {

enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

/// Takes the place of standard error for the messages of a runtime and its plugins, from
/// `logging.level` up. A message is one line of UTF-8.
///
/// It is called in order, on a thread of its own that holds no lock, so it may block or call Hoist.
/// If it throws, that message goes to standard error. Runtime::flush_log and the runtime's
/// destructor wait for it, so call those without any lock that it takes. The destructor destroys
/// it.
using LogSink = std::function<void(LogLevel level, std::string_view message)>;

}  // namespace hoist
