// One open device, and the way to call the driver on it.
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
#include <tuple>
#include <utility>
#include <vector>

#include "common/cudalike/driver.hpp"

namespace hoist::cudalike {

enum class Direction : std::uint8_t { to_device, to_host, on_device };

/// A launch's arguments in both of the forms that drivers take.
struct Arguments {
  void** each = nullptr;        ///< a pointer to each
  std::span<std::byte> packed;  ///< all in one buffer
};

/// Makes a device current on this thread for a while. It also lifts the limits that a graph
/// capture puts on every thread, or our polling would spoil the application's capture.
class Binding {
 public:
  Binding(const vendor::Api& api, vendor::Current wanted) noexcept;
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding();

  [[nodiscard]] vendor::Result result() const noexcept { return result_; }

 private:
  const vendor::Api& api_;
  vendor::Current previous_{};
  vendor::CaptureMode capture_mode_ = vendor::relaxed_capture;
  vendor::Result result_;
  bool switched_ = false;
};

/// Every function may be called from any thread, and leaves its current device as it was. A
/// failure throws plugin::Error. Once that has been HOIST_DEVICE_LOST, only `release` still works.
class Context {
 public:
  struct Features {
    bool unified_memory = false;
    std::uint64_t clock_hertz = 0;  ///< of the clock that hoist_occupy reads; 0 if it has none
  };

  Context(std::shared_ptr<const Driver> driver, std::uint32_t index);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { close(); }

  [[nodiscard]] const vendor::Api& api() const noexcept { return api_; }
  [[nodiscard]] Features features() const noexcept { return features_; }
  void throw_if_lost() const;
  /// False if the hardware cannot.
  bool enable_peer(const Context& source);

  template <class Pointer, class... Values>
  void call(const Symbol<Pointer>& symbol, Values... values) {
    check(symbol.name, attempt(symbol, values...));
  }

  /// Like call, but false if the driver answers `benign`.
  template <class Pointer, class... Values>
  bool call_unless(vendor::Result benign, const Symbol<Pointer>& symbol, Values... values) {
    const vendor::Result result = attempt(symbol, values...);
    if (result != benign) check(symbol.name, result);
    return result != benign;
  }

  /// For functions that begin with a place for their answer.
  template <class Answer, class... Parameters, class... Values>
  [[nodiscard]] Answer ask(const Symbol<vendor::Result (*)(Answer*, Parameters...)>& symbol,
                           Values... values) {
    Answer answer{};
    call(symbol, &answer, values...);
    return answer;
  }

  /// A release fails only when the device or the process is ending, which releases it anyway.
  template <class Pointer, class Handle>
  void release(const Symbol<Pointer>& symbol, Handle handle) noexcept {
    const Binding binding(api_, handle_);
    std::ignore = api_.attempt(symbol, handle);
  }

  // ---- Each plugin defines these, in its memory.cpp, stream.cpp and kernels.cpp ----

  bool owns_address(const void* pointer);
  void empty_cache();
  void register_range(void* pointer, std::uint64_t bytes, bool read_only);

  /// Checks that an application's stream is this device's, and returns the handle to use for it.
  vendor::Stream accept_stream(vendor::Stream stream);
  void copy(vendor::Stream stream, Direction direction, void* to, const void* from,
            std::uint64_t bytes);
  void copy_rectangle(vendor::Stream stream, Direction direction, void* to, const void* from,
                      hoist_rows rows);
  void copy_from_peer(vendor::Stream stream, void* to, const Context& source, const void* from,
                      std::uint64_t bytes);

  /// Checks an image of the application's, and compiles it if the driver cannot.
  std::string build_image(std::uint32_t format, std::string_view image);
  /// common/kernels.h and occupy.cu, likewise ready for load_module.
  std::string builtin_image();
  /// `image` outlives the module.
  vendor::Module load_module(const std::string& image);
  /// The size of each of a kernel's parameters, if the driver tells.
  std::optional<std::vector<std::uint64_t>> parameter_bytes(vendor::Kernel kernel);
  void launch(vendor::Stream stream, vendor::Kernel kernel, const hoist_launch& shape,
              const Arguments& arguments);

 private:
  // Each plugin's device.cpp defines these two. `open` sets device_, handle_ and features_.
  void open();
  void close() noexcept;

  /// Calls the driver on this device, and returns its answer.
  template <class Pointer, class... Values>
  [[nodiscard]] vendor::Result attempt(const Symbol<Pointer>& symbol, Values... values) {
    throw_if_lost();
    const Binding binding(api_, handle_);
    return binding.result() != vendor::success ? binding.result() : api_.attempt(symbol, values...);
  }

  /// `detail` is a compiler's log.
  void check(const char* name, vendor::Result result, std::string_view detail = {});
  [[nodiscard]] bool has(vendor::Attribute attribute) const;
  void trim_pools();

  const std::shared_ptr<const Driver> driver_;
  const vendor::Api& api_;
  const int ordinal_;
  vendor::Device device_{};
  vendor::Current handle_{};
  Features features_;
  std::mutex limits_mutex_;  // held to raise a kernel's limits, so that nobody lowers them again
  std::once_flag losing_;
  std::string loss_;  // written once, before lost_
  std::atomic<bool> lost_ = false;
};

/// Owns a vendor's handle, and keeps its context alive.
template <class Handle>
class Owned {
 public:
  using Destroy = Symbol<vendor::Result (*)(Handle)>;

  Owned(std::shared_ptr<Context> context, const Destroy& destroy, Handle handle) noexcept
      : context_(std::move(context)), destroy_(destroy), handle_(handle) {}
  Owned(Owned&&) noexcept = default;
  ~Owned() {
    if (context_) context_->release(destroy_, handle_);
  }

  [[nodiscard]] Handle get() const noexcept { return handle_; }
  [[nodiscard]] Context& context() const noexcept { return *context_; }

 private:
  std::shared_ptr<Context> context_;
  const Destroy& destroy_;
  Handle handle_;
};

}  // namespace hoist::cudalike
