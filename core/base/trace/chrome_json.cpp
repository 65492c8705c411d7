// A trace in the Trace Event Format: a device is a process there, and a track is a thread.
#include "base/trace/chrome_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <span>
#include <utility>

#include "base/draft_file.hpp"
#include "base/file.hpp"
#include "hoist/text.hpp"
#include "hoist/trace.hpp"

namespace hoist {
namespace {

constexpr std::string_view trace_opening = R"({"displayTimeUnit":"ms","otherData":)";

/// A trace may have been made by hand, so its text is not trusted to be printable.
std::string json_string(std::string_view text) {
  std::string result = "\"";
  for (const char character : printable(text)) {
    if (character == '"' || character == '\\') result += '\\';
    result += character;
  }
  return result + '"';
}

/// Whole nanoseconds, so that rounding makes no neighbours overlap.
double microseconds(Seconds time) { return std::round(time.count() * 1e9) / 1e3; }

class ChromeWriter {
 public:
  explicit ChromeWriter(const Trace& trace) : trace_(trace) {}

  std::string write() && {
    for (std::size_t track = 0; track < trace_.tracks.size(); ++track) name_track(track);
    for (const Trace::Span& span : trace_.spans) {
      const std::string_view activity = name_of(span.activity);
      const bool is_bare = span.activity == Activity::compute && !span.name.empty();
      slice(span, activity,
            is_bare ? span.name
                    : fmt::format("{}{}{}", activity, span.name.empty() ? "" : " ", span.name),
            fmt::format(R"("bytes":{})", span.bytes));
    }
    for (const Trace::Stall& stall : trace_.stalls) {
      slice(stall, "stall", fmt::format("stall: {}", name_of(stall.cause)),
            fmt::format(R"("cause":"{}","group":{})", name_of(stall.cause),
                        json_string(stall.group)));
    }
    for (const Trace::Counter& counter : trace_.counters) plot(counter);
    if (trace_.dropped > 0) {
      add(R"("ph":"i","s":"g","name":"events dropped: {}","ts":{:.3f})", trace_.dropped,
          microseconds(trace_.start));
    }
    return fmt::format(R"({}{{"dropped":{}}},"traceEvents":[)"
                       "{}\n]}}\n",
                       trace_opening, trace_.dropped, events_);
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> fields, Args&&... args) {
    events_ += events_.empty() ? "\n{" : ",\n{";
    fmt::format_to(std::back_inserter(events_), fields, std::forward<Args>(args)...);
    events_ += '}';
  }

  /// Names it on first use. Numbers follow those of the tracks, since viewers take a thread with
  /// its process's number for the main one.
  std::size_t process_of(const std::string& device) {
    const auto [entry, is_new] =
        processes_.try_emplace(device, trace_.tracks.size() + processes_.size() + 1);
    if (is_new) {
      const bool is_simulated = std::ranges::count(trace_.simulated, device) > 0;
      add(R"("ph":"M","name":"process_name","pid":{},"args":{{"name":{}}})", entry->second,
          json_string(is_simulated ? device + " (simulated)" : device));
    }
    return entry->second;
  }

  void name_track(std::size_t index) {
    const Trace::Track& track = trace_.tracks[index];
    add(R"("ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}})",
        process_of(track.device), index + 1, json_string(track.name));
  }

  void slice(const auto& event, std::string_view category, std::string_view name,
             std::string_view details) {
    const double start = microseconds(event.start);
    add(R"("ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},)"
        R"("args":{{"model":{},{}}})",
        category, json_string(name), process_of(trace_.tracks.at(event.track).device),
        event.track + 1, start, microseconds(event.start + event.duration) - start,
        json_string(event.model), details);
  }

  void plot(const Trace::Counter& counter) {
    const std::size_t process = process_of(counter.device);
    const std::string name =
        json_string(counter.model.empty() ? counter.name : counter.name + " " + counter.model);
    for (const auto& [time, bytes] : counter.samples) {
      add(R"("ph":"C","name":{},"pid":{},"ts":{:.3f},"args":{{"bytes":{}}})", name, process,
          microseconds(time), bytes);
    }
  }

  const Trace& trace_;
  std::map<std::string, std::size_t> processes_;
  std::string events_;
};

}  // namespace

std::string to_chrome_json(const Trace& trace) { return ChromeWriter(trace).write(); }

bool trace::holds_a_trace(const std::filesystem::path& file) {
  const File opened(file);
  if (opened.size() < trace_opening.size()) return false;
  std::string start(trace_opening.size(), '\0');
  opened.read(0, std::as_writable_bytes(std::span(start)));
  return start == trace_opening;
}

void write_trace(const Trace& trace, const std::filesystem::path& file) {
  const std::string json = to_chrome_json(trace);
  DraftFile draft(file, json.size());
  draft.write(0, std::as_bytes(std::span(json)));
  draft.commit();
}

}  // namespace hoist
