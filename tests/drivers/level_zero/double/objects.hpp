// A strict double of a Level Zero driver. It runs beneath the real loader, and also exports the API
// itself, so that it can stand in for a loader newer than the installed one.
//
// Its own settings, in LEVEL_ZERO_DOUBLE or through engine/control.h:
//   api=1.14|1.4            1.14 adds zesInit, in-order lists, list queries and a default context
//   sysman=on|off           copy_engine=on|off
//   loss=silent|reported    silent: only zeDeviceGetStatus admits that a device is lost
//   clock=real|stepped      stepped: timestamps are 1 ms apart, and wrap after a context's first
#pragma once

#include <level_zero/ze_api.h>
#include <level_zero/zes_api.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "engine/engine.hpp"

namespace hoist::drivers {

/// Something that must outlive what was made from it.
struct Parent {
  std::atomic<int> children = 0;
};

/// Something that only one thread may be using.
struct Solitary {
  std::atomic<int> threads = 0;
};

/// A kernel's parameter, as its SPIR-V declares it.
struct Parameter {
  std::size_t bytes = 0;
  bool is_local = false;
};

}  // namespace hoist::drivers

// NOLINTBEGIN(readability-identifier-naming): the API names its handles.
struct _ze_device_handle_t {
  int index;
};

struct _ze_context_handle_t : hoist::drivers::Parent {
  static constexpr const char* kind = "context";
  std::atomic<std::uint64_t> timestamps = 0;
};

struct _ze_command_list_handle_t : hoist::drivers::Solitary {
  static constexpr const char* kind = "command list";
  ze_context_handle_t context;
  ze_device_handle_t device;
  ze_command_queue_desc_t description;
  std::optional<hoist::drivers::Queue> queue;
};

struct _ze_event_pool_handle_t : hoist::drivers::Parent, hoist::drivers::Solitary {
  static constexpr const char* kind = "event pool";
  ze_context_handle_t context;
  ze_event_pool_desc_t description;
  std::vector<ze_device_handle_t> devices;  // empty for all
  std::vector<std::atomic<bool>> taken;
};

struct _ze_event_handle_t {
  static constexpr const char* kind = "event";
  ze_event_pool_handle_t pool;
  ze_event_desc_t description;
  int device;
  hoist::drivers::Signal signal{device};
};

struct _ze_module_handle_t : hoist::drivers::Parent {
  static constexpr const char* kind = "module";
  ze_context_handle_t context;
  ze_device_handle_t device;
  std::map<std::string, std::vector<hoist::drivers::Parameter>> kernels;
};

struct _ze_module_build_log_handle_t {
  static constexpr const char* kind = "build log";
  std::string text;
};

struct _ze_kernel_handle_t : hoist::drivers::Solitary {
  static constexpr const char* kind = "kernel";
  ze_module_handle_t module;
  std::string name;
  hoist::drivers::Launch launch;
  hoist::drivers::Signal finished{module->device->index};
};
// NOLINTEND(readability-identifier-naming)

namespace hoist::drivers {

inline constexpr std::uint64_t clock_hertz = 19'200'000;
inline constexpr std::uint32_t timestamp_bits = 36;
inline constexpr std::uint32_t most_group_items = 512;

inline bool is_current_api() { return setting("api") == "1.14"; }
/// The copy engine comes first, to catch a caller that takes group 0 for granted.
inline std::uint32_t compute_group() { return is_on("copy_engine") ? 1 : 0; }
ze_context_handle_t default_context();
ze_device_handle_t gpu(int index);

/// One call to the driver. Its functions end the call by throwing its result.
class Call {
 public:
  explicit Call(const char* function) : name(function) {}

  /// A failure that a correct caller can meet.
  static void fail_if(bool failed, ze_result_t result) {
    if (failed) throw result;
  }
  /// A contract that the caller must keep.
  void expect(bool kept, std::string_view otherwise) const {
    if (!kept) violation(name, otherwise);
    fail_if(!kept, ZE_RESULT_ERROR_INVALID_ARGUMENT);
  }
  template <class Struct>
  void expect_type(const Struct* given, decltype(Struct::stype) type) const {
    expect(given != nullptr && given->stype == type, "a struct's stype is wrong");
  }
  /// Where a loss is reported at all.
  static void fail_if_lost(int device) {
    const auto code = static_cast<ze_result_t>(lost_code(device));
    fail_if(code != ZE_RESULT_SUCCESS && setting("loss") == "reported", code);
  }

  template <class Object>
  Object& use(Object* handle) const {
    const bool permanent = static_cast<void*>(handle) == default_context();
    fail_if(!permanent && !alive(name, Object::kind, handle), ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
    return *handle;
  }
  template <class Object>
  static Object* hand_out(Object* made) {
    adopt(Object::kind, made);
    return made;
  }
  template <class Object>
  void destroy(Object* handle) const {
    if constexpr (std::is_base_of_v<Parent, Object>) {
      expect(use(handle).children == 0, "things made from it are still alive");
    }
    if (retire(name, Object::kind, handle)) delete handle;
  }

  const char* name;
};

/// Marks the use of a Solitary.
class Turn {
 public:
  Turn(const Call& call, Solitary& object) : object_(object) {
    const bool alone = ++object.threads == 1;
    if (!alone) --object.threads;
    call.expect(alone, "two threads use the handle at once");
    std::this_thread::yield();  // gives a second thread its chance
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { --object_.threads; }

 private:
  Solitary& object_;
};

template <class Body>
ze_result_t serve(const char* function, const Body& body) {
  if (const int injected = enter(function)) return static_cast<ze_result_t>(injected);
  try {
    body(Call(function));
    return ZE_RESULT_SUCCESS;
  } catch (const ze_result_t result) {
    return result;
  }
}

/// The API's way to return a list: a count alone, or as many as there is room for.
template <class Fill>
void enumerate(std::uint32_t total, std::uint32_t* count, const void* items, const Fill& fill) {
  const bool wanted = items != nullptr && *count > 0;
  *count = *count == 0 ? total : std::min(*count, total);
  for (std::uint32_t index = 0; wanted && index < *count; ++index) fill(index);
}

/// Checks a command's memory and events against the list, and queues it.
void append(const Call& call, ze_command_list_handle_t list, Command command,
            ze_event_handle_t signal, std::uint32_t wait_count, ze_event_handle_t* waits);

}  // namespace hoist::drivers

/// For the functions that are newer than the headers.
#define LEVEL_ZERO_EXPORT extern "C" __attribute__((visibility("default")))
