// What a runtime did and when, as plain values, and what follows from that.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/export.hpp"
#include "hoist/units.hpp"

namespace hoist {

enum class Activity : std::uint8_t {
  compute,  ///< what a stream did during a lease, or a function given to Runtime::submit
  copy,
  read,     ///< of a file
  write,    ///< of a file
  convert,  ///< casting, decoding or patching
};

/// Why a stream stood still at a lease.
enum class StallCause : std::uint8_t {
  link,        ///< the weights were crossing the link
  disk,        ///< they were being read
  conversion,  ///< they were being cast, decoded or patched
  no_room,     ///< they could not start sooner, for lack of device memory
  unforeseen,  ///< nothing had asked for them: the order was new, or prefetch is off
  queue,       ///< they waited for their turn: behind other work, or in a paused queue
};
inline constexpr std::array stall_causes{StallCause::link,       StallCause::disk,
                                         StallCause::conversion, StallCause::no_room,
                                         StallCause::unforeseen, StallCause::queue};

/// The enumerator's own name.
HOIST_API std::string_view name_of(Activity activity) noexcept;
HOIST_API std::string_view name_of(StallCause cause) noexcept;

/// Times count from the start of tracing, and say when the work was done, not when it was queued.
/// All text is UTF-8 without control characters, but may hold quotes and markup.
struct Trace {
  /// A stream, or a thread of the host. Nothing on one track overlaps: where leases nest, the time
  /// goes to the latest.
  struct Track {
    std::string device;  ///< "cuda:0", or "host"
    std::string name;    ///< "compute", "transfer 1", "stream 2", "thread 3"
  };
  struct Span {
    std::size_t track = 0;  ///< in `tracks`
    Activity activity = Activity::compute;
    std::string name;   ///< of the group, if it is for one
    std::string model;  ///< empty if it is for none
    Seconds start{};
    Seconds duration{};
    std::uint64_t bytes = 0;
    bool resumes = false;  ///< it is the rest of a span that another interrupted
  };
  struct Stall {
    std::size_t track = 0;
    StallCause cause = StallCause::link;
    std::string group;
    std::string model;
    Seconds start{};
    Seconds duration{};
  };
  /// Each sample holds until the next.
  struct Counter {
    struct Sample {
      Seconds time{};
      std::uint64_t bytes = 0;
    };
    std::string device;
    /// "reserved" and "budget" for all, "pinned" and "weights" for the host, and "model" for what
    /// one model has on a device.
    std::string name;
    std::string model;
    std::vector<Sample> samples;
  };

  std::vector<Track> tracks;  ///< by device, the host last
  std::vector<Span> spans;    ///< by start, like the stalls
  std::vector<Stall> stalls;
  std::vector<Counter> counters;
  std::vector<std::string> simulated;  ///< the devices whose times are not of real hardware

  Seconds start{};  ///< later than 0 if the oldest events were dropped
  Seconds end{};
  std::uint64_t dropped = 0;  ///< events that there was no room for, or whose stream failed
};

/// The Chrome JSON format, which ui.perfetto.dev opens.
HOIST_API std::string to_chrome_json(const Trace& trace);
/// The same, replacing `file` in one step. Throws ErrorCode::io, or ErrorCode::invalid_argument if
/// there can be no such file.
HOIST_API void write_trace(const Trace& trace, const std::filesystem::path& file);

enum class Bottleneck : std::uint8_t {
  compute,
  link,
  disk,
  conversion,
  memory,       ///< too little to load ahead in
  order,        ///< it is not foreseen
  queue,        ///< loads wait for their turn
  application,  ///< the device is mostly given nothing to do
};
HOIST_API std::string_view name_of(Bottleneck bottleneck) noexcept;

/// What held one device back.
struct Verdict {
  std::string device;
  Bottleneck bound_by = Bottleneck::compute;
  std::string summary;              ///< a sentence or two, with the figures
  std::vector<std::string> advice;  ///< what would help, the best first

  /// The time that was judged. It leaves out the first pass, if there are later ones.
  Seconds start{};
  Seconds end{};
  /// These three add up to that time.
  Seconds computing{};
  Seconds stalled{};
  Seconds idle{};
  std::array<Seconds, stall_causes.size()> stalled_by{};  ///< in the order of `stall_causes`
  Seconds copying{};                                      ///< on any of its streams
  std::uint64_t bytes_copied = 0;
  Seconds reading{};  ///< on any thread of the host
  std::uint64_t bytes_read = 0;
};

/// One verdict for each device that computed or stalled, in the order of `tracks`.
HOIST_API std::vector<Verdict> judge(const Trace& trace);

}  // namespace hoist
