#include "cudalike/model.hpp"

#include <atomic>
#include <cstdlib>
#include <utility>

namespace hoist::drivers::model {

namespace {

constexpr int relaxed_capture = 2;

std::atomic<bool> is_started = false;
std::atomic<bool> is_torn_down = false;
thread_local bool in_host_function = false;
thread_local int capture_mode = 0;

}  // namespace

int refuse(Call call, std::string_view what, int code) {
  violation(call, what);
  return code;
}

Profile make_profile(const char* variable, decltype(Profile::settings) own) {
  own.insert(own.end(), {{"capture", "off|on"},       // another thread is capturing a graph
                         {"loss", "device|process"},  // how far a sticky error reaches
                         {"pools", "on|off"},         // stream-ordered allocation
                         {"managed", "on|off"}});     // unified memory
  return {variable, std::move(own)};
}

void start() {
  if (!is_started.exchange(true)) std::atexit([] { is_torn_down = true; });
}
bool started() { return is_started; }
bool torn_down() { return is_torn_down; }

int sticky_error(int device) {
  if (setting("loss") == "device") return lost_code(device);
  for (int other = 0; other < device_count(); ++other) {
    if (const int code = lost_code(other)) {
      lose_device(device, 0, code);
      return code;
    }
  }
  return success;
}

bool may_call(Call call) {
  if (in_host_function) violation(call, "it is called from a host function");
  return !in_host_function;
}

int exchange_capture_mode(int mode) { return std::exchange(capture_mode, mode); }

void unsafe_in_capture(Call call) {
  if (capture_mode != relaxed_capture && is_on("capture")) {
    violation(call, "it spoils the graph that another thread is capturing");
  }
}

// ---- Streams and events ----

int code_of(Outcome outcome, int device) {
  if (outcome == Outcome::lost) return lost_code(device);
  return outcome == Outcome::pending ? not_ready : success;
}

Signal mark(Call call, Stream& stream) {
  Signal signal(stream.queue.device());
  Command command;
  command.call = call;
  command.signals = {signal};
  stream.queue.submit(std::move(command));
  return signal;
}

std::optional<Signal> Event::recording() const {
  const std::lock_guard lock(mutex);
  return latest;
}

Stream* create_stream(Call call, int device, bool non_blocking) {
  if (!non_blocking) violation(call, "the stream would take turns with the null stream");
  auto* stream = new Stream(device);
  adopt("stream", stream);
  return stream;
}

int destroy_stream(Call call, void* stream) {
  if (!retire(call, "stream", stream)) return invalid_handle;
  delete static_cast<Stream*>(stream);
  return success;
}

Stream* find_stream(Call call, void* stream, int current) {
  if (reinterpret_cast<std::uintptr_t>(stream) <= 2) {
    static auto& mutex = *new std::mutex;  // guards default_streams
    static auto& default_streams = *new std::map<int, Stream>;
    const std::lock_guard lock(mutex);
    return &default_streams.try_emplace(current, current).first->second;
  }
  if (!alive(call, "stream", stream)) return nullptr;
  if (static_cast<Stream*>(stream)->queue.device() == current) return static_cast<Stream*>(stream);
  violation(call, "the stream's device is not the current one");
  return nullptr;
}

int synchronize_stream(Call call, void* stream, int current) {
  const Stream* found = find_stream(call, stream, current);
  return found != nullptr ? code_of(found->queue.drain(), current) : invalid_handle;
}

int call_host(Call call, void* stream, int current, std::function<void()> function) {
  Stream* found = find_stream(call, stream, current);
  if (found == nullptr) return invalid_handle;
  Command command;
  command.call = call;
  command.work = [body = std::move(function)] {
    in_host_function = true;
    body();
    in_host_function = false;
  };
  return submit(*found, std::move(command));
}

Event* create_event(int device, bool timed, bool blocking) {
  auto* event = new Event(device, timed, blocking);
  adopt("event", event);
  return event;
}

int destroy_event(Call call, void* event) {
  if (!retire(call, "event", event)) return invalid_handle;
  delete static_cast<Event*>(event);
  return success;
}

Event* find_event(Call call, void* event) {
  return alive(call, "event", event) ? static_cast<Event*>(event) : nullptr;
}

int record_event(Call call, void* event, void* stream, int current) {
  Event* recorded = find_event(call, event);
  Stream* found = find_stream(call, stream, current);
  if (recorded == nullptr || found == nullptr) return invalid_handle;
  if (recorded->device != current) {
    return refuse(call, "the event and the stream are of different devices", invalid_handle);
  }
  const Signal signal = mark(call, *found);
  const std::lock_guard lock(recorded->mutex);
  recorded->latest = signal;
  return success;
}

int await_event(Call call, void* stream, void* event, int current) {
  const Event* awaited = find_event(call, event);
  Stream* found = find_stream(call, stream, current);
  if (awaited == nullptr || found == nullptr) return invalid_handle;
  const auto signal = awaited->recording();
  if (!signal) return refuse(call, "the event was never recorded, so it orders nothing", success);
  Command command;
  command.call = call;
  command.waits = {*signal};
  return submit(*found, std::move(command));
}

int query_event(Call call, void* event, std::chrono::nanoseconds timeout) {
  unsafe_in_capture(call);
  const Event* found = find_event(call, event);
  if (found == nullptr) return invalid_handle;
  const auto signal = found->recording();
  if (!signal) return refuse(call, "the event was never recorded, so it says nothing", success);
  return code_of(signal->wait(timeout), found->device);
}

int elapsed_time(Call call, float* milliseconds, void* first, void* last) {
  const Event* from = find_event(call, first);
  const Event* to = find_event(call, last);
  if (from == nullptr || to == nullptr) return invalid_handle;
  if (!from->timed || !to->timed || !from->recording() || !to->recording() ||
      from->device != to->device) {
    return refuse(call, "it needs two recorded, timed events of one device", invalid_handle);
  }
  const auto begin = from->recording()->time();
  const auto end = to->recording()->time();
  if (!begin || !end) return not_ready;
  *milliseconds = std::chrono::duration<float, std::milli>(*end - *begin).count();
  return success;
}

}  // namespace hoist::drivers::model
