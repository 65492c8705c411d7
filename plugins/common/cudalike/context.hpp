// One device, as its vendor's API presents it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hoist/plugin.h"
#include "hoist/plugin/error.hpp"

namespace hoist::cudalike {

/// What a kernel accepts.
struct Signature {
  std::uint64_t max_group_items = 0;
  std::optional<std::vector<std::uint64_t>> parameter_bytes;  ///< if the driver tells
};

/// A launch's arguments in both of the forms that drivers take.
struct Arguments {
  void** each = nullptr;        ///< a pointer to each
  std::span<std::byte> packed;  ///< all in one buffer
};

/// Every function may be called from any thread, and leaves its current device as it was. A
/// failure throws plugin::Error. Those that release are noexcept, and work on a lost device too.
/// Streams, events, modules and functions are the vendor's own handles.
class Context {
 public:
  struct Features {
    std::uint32_t stream_kind = HOIST_NATIVE_NONE;
    bool unified_memory = false;
    std::uint64_t clock_hertz = 0;  ///< of the clock that hoist_occupy reads; 0 if it has none
  };
  enum class Direction : std::uint8_t { to_device, to_host, on_device };

  Context() = default;
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  [[nodiscard]] virtual Features features() const noexcept = 0;
  /// False if the hardware cannot.
  virtual bool enable_peer(Context& source) = 0;

  virtual std::uint64_t free_bytes() = 0;
  virtual void* allocate(std::uint64_t bytes) = 0;
  virtual void* allocate_unified(std::uint64_t bytes) = 0;
  virtual void free(void* pointer) noexcept = 0;
  virtual bool owns_address(const void* pointer) = 0;
  virtual void trim_pools() = 0;
  virtual void* allocate_pinned(std::uint64_t bytes) = 0;
  virtual void free_pinned(void* pointer) noexcept = 0;
  virtual void register_range(void* pointer, std::uint64_t bytes, bool read_only) = 0;
  virtual void unregister_range(void* pointer) noexcept = 0;

  virtual void* create_stream() = 0;
  /// Checks that an application's stream is this device's, and returns the handle to use for it.
  virtual void* accept_stream(void* stream) = 0;
  virtual void synchronize_stream(void* stream) noexcept = 0;
  virtual void destroy_stream(void* stream) noexcept = 0;
  virtual void copy(void* stream, Direction direction, void* to, const void* from,
                    std::uint64_t bytes) = 0;
  virtual void copy_rectangle(void* stream, Direction direction, void* to, const void* from,
                              hoist_rows rows) = 0;
  virtual void copy_from_peer(void* stream, void* to, Context& source, const void* from,
                              std::uint64_t bytes) = 0;
  virtual void* create_event(bool timed) = 0;
  virtual void destroy_event(void* event) noexcept = 0;
  virtual void record_event(void* stream, void* event) = 0;
  virtual void await_event(void* stream, void* event) = 0;
  virtual bool event_passed(void* event) = 0;
  virtual float milliseconds_between(void* first_event, void* last_event) = 0;

  /// Checks an image of the application's, and compiles it if the driver cannot.
  virtual std::string build_image(std::uint32_t format, std::string_view image) = 0;
  /// common/kernels.h and occupy.cu, likewise ready for load_module.
  virtual std::string builtin_image() = 0;
  /// `image` outlives the module.
  virtual void* load_module(const std::string& image) = 0;
  virtual void unload_module(void* module) noexcept = 0;
  /// Null if there is none of that name.
  virtual void* find_function(void* module, const char* name) = 0;
  virtual Signature signature(void* function) = 0;
  virtual void launch(void* stream, void* function, const hoist_launch& shape,
                      const Arguments& arguments) = 0;

  void throw_if_lost() const {
    if (lost_) throw plugin::Error(HOIST_DEVICE_LOST, loss_);
  }

 protected:
  /// Throws `error`. If that is HOIST_DEVICE_LOST, so does all later work.
  [[noreturn]] void raise(const plugin::Error& error) {
    if (error.status() == HOIST_DEVICE_LOST) {
      std::call_once(losing_, [&] {
        loss_ = error.what();
        lost_ = true;
      });
    }
    throw error;
  }

 private:
  std::once_flag losing_;
  std::string loss_;  // written once, before lost_
  std::atomic<bool> lost_ = false;
};

/// Owns a vendor's handle, and keeps its context alive.
template <void (Context::*Release)(void*) noexcept>
class Owned {
 public:
  Owned(std::shared_ptr<Context> context, void* handle) noexcept
      : context_(std::move(context)), handle_(handle) {}
  Owned(Owned&&) noexcept = default;
  ~Owned() {
    if (context_) (*context_.*Release)(handle_);
  }

  [[nodiscard]] void* get() const noexcept { return handle_; }
  [[nodiscard]] Context& context() const noexcept { return *context_; }

 private:
  std::shared_ptr<Context> context_;
  void* handle_;
};

}  // namespace hoist::cudalike
