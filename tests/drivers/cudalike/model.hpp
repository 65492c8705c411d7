// The objects and rules that CUDA and HIP share. Each function takes the name of the vendor's call,
// for violations, and returns one of the codes below.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/engine.hpp"

namespace hoist::drivers::model {

using Call = std::string_view;

// The two vendors number these alike.
inline constexpr int success = 0;
inline constexpr int invalid_value = 1;
inline constexpr int out_of_memory = 2;
inline constexpr int invalid_device = 101;
inline constexpr int invalid_handle = 400;
inline constexpr int not_found = 500;
inline constexpr int not_ready = 600;
inline constexpr int peer_enabled_already = 704;
inline constexpr int not_supported = 801;

inline constexpr std::size_t most_group_items = 1024;

/// Records a violation, and returns `code`.
int refuse(Call call, std::string_view what, int code = invalid_value);
/// The settings that both doubles have, followed by `own`.
Profile make_profile(const char* variable, decltype(Profile::settings) own);

// ---- Threads and the process ----

/// From now on, exit handlers that were registered earlier find the driver gone.
void start();
bool started();
bool torn_down();
/// The code that calls on the device fail with, or 0.
int sticky_error(int device);
/// False, after a violation, inside a host function.
bool may_call(Call call);
/// Swaps the thread's stream capture mode, of which 2 is "relaxed".
int exchange_capture_mode(int mode);
/// For calls that would spoil another thread's capture, when the setting `capture` is on.
void unsafe_in_capture(Call call);

// ---- Streams and events ----

struct Stream {
  explicit Stream(int device) : queue(device, Queue::Order::finish) {}
  Queue queue;
};

struct Event {
  Event(int owner, bool has_time, bool sleeps) : device(owner), timed(has_time), blocking(sleeps) {}
  [[nodiscard]] std::optional<Signal> recording() const;

  const int device;
  const bool timed;
  const bool blocking;
  mutable std::mutex mutex;  // guards `latest`
  std::optional<Signal> latest;
};

int code_of(Outcome outcome, int device);
/// A signal that is set when the stream comes to this point.
Signal mark(Call call, Stream& stream);

Stream* create_stream(Call call, int device, bool non_blocking);
int destroy_stream(Call call, void* stream);
/// Null, after a violation, unless it is alive and of the current device. The handles 0 to 2 all
/// stand for that device's default stream.
Stream* find_stream(Call call, void* stream, int current);
int synchronize_stream(Call call, void* stream, int current);
int synchronize_device(Call call, int device);
int call_host(Call call, void* stream, int current, std::function<void()> function);

Event* create_event(int device, bool timed, bool blocking);
int destroy_event(Call call, void* event);
/// Null, after a violation, unless it is alive.
Event* find_event(Call call, void* event);
int record_event(Call call, void* event, void* stream, int current);
int await_event(Call call, void* stream, void* event, int current);
int query_event(Call call, void* event, std::chrono::nanoseconds timeout = {});
int elapsed_time(Call call, float* milliseconds, void* first, void* last);

// ---- Memory ----

/// In Traits::flags: every device may use this pinned memory.
inline constexpr unsigned portable = 1;

int allocate_block(Call call, const Traits& traits, std::size_t bytes, void** pointer);
int free_block(Call call, void* pointer);
int free_pinned(Call call, void* pointer);
int memory_info(int device, std::size_t* unused, std::size_t* total);
bool is_writable(const void* pointer);

bool peer_possible(int device, int peer);
int enable_peer(int device, int peer);
void disable_peers(int device);

/// Where each side of a copy must be.
enum class Side : std::uint8_t { host, device };
struct Copy {
  void* to;
  Side to_side;
  const void* from;
  Side from_side;
  std::size_t bytes;
  std::optional<hoist_rows> rows{};  ///< if it is strided; `bytes` is then that of one
  bool pageable_blocks = false;
};
int copy(Call call, void* stream, int current, const Copy& copy);

/// Each device has one pool. It keeps what is freed until that has been observed and trimmed.
struct Pool;
int find_pool(Call call, int device, Pool** pool);
int pool_allocate(Call call, void* stream, int current, std::size_t bytes, void** pointer);
int pool_free(Call call, void* stream, int current, void* pointer);
std::uint64_t pool_reserved(Pool* pool);
void pool_trim(Call call, Pool* pool);

/// Queues the command, unless it touches memory that the stream's device cannot reach.
int submit(Stream& stream, std::optional<Command> command);

// ---- Kernels ----

struct Function {
  const Kernel* kernel;
  int device;
  int shared_bytes_allowed;
};

struct Module {
  std::map<std::string, Function, std::less<>> functions;
  std::function<bool()> image_intact;  ///< for a driver that reads the image again
};

/// Null if the double cannot run a kernel of that name.
const Kernel* known_kernel(const std::string& name);
Module* load_module(int device, const std::vector<std::string>& names, int shared_bytes);
int unload_module(Call call, void* module);
int find_function(Call call, void* module, const char* name, Function** function);
/// Either `each` or `packed` holds the arguments.
int launch(Call call, void* stream, int current, const Function& function, Launch shape,
           void** each, std::string_view packed);

}  // namespace hoist::drivers::model
