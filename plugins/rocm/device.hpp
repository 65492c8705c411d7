// A HIP device.
#pragma once

#include <memory>
#include <string>

#include "common/cudalike/context.hpp"
#include "rocm/driver.hpp"

namespace hoist::rocm {

/// Makes a device current on this thread for a while. It also lifts the limits that a graph
/// capture puts on every thread, or our polling would spoil the application's capture.
class Binding {
 public:
  Binding(const Driver& driver, int device) noexcept;
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding();

  [[nodiscard]] hipError_t result() const noexcept { return result_; }

 private:
  const Driver& driver_;
  int previous_ = 0;
  hipStreamCaptureMode capture_mode_ = hipStreamCaptureModeRelaxed;
  hipError_t result_;
  bool switched_ = false;
};

class Context final : public cudalike::Context {
 public:
  Context(std::shared_ptr<const Driver> driver, std::uint32_t index);

  [[nodiscard]] Features features() const noexcept override { return features_; }
  bool enable_peer(cudalike::Context& source) override;

  std::uint64_t free_bytes() override;
  void* allocate(std::uint64_t bytes) override;
  void* allocate_unified(std::uint64_t bytes) override;
  void free(void* pointer) noexcept override;
  bool owns_address(const void* pointer) override;
  void trim_pools() override;
  void* allocate_pinned(std::uint64_t bytes) override;
  void free_pinned(void* pointer) noexcept override;
  void register_range(void* pointer, std::uint64_t bytes, bool read_only) override;
  void unregister_range(void* pointer) noexcept override;

  void* create_stream() override;
  void* accept_stream(void* stream) override;
  void synchronize_stream(void* stream) noexcept override;
  void destroy_stream(void* stream) noexcept override;
  void copy(void* stream, Direction direction, void* to, const void* from,
            std::uint64_t bytes) override;
  void copy_rectangle(void* stream, Direction direction, void* to, const void* from,
                      hoist_rows rows) override;
  void copy_from_peer(void* stream, void* to, cudalike::Context& source, const void* from,
                      std::uint64_t bytes) override;
  void* create_event(bool timed) override;
  void destroy_event(void* event) noexcept override;
  void record_event(void* stream, void* event) override;
  void await_event(void* stream, void* event) override;
  bool event_passed(void* event) override;
  float milliseconds_between(void* first_event, void* last_event) override;

  std::string build_image(std::uint32_t format, std::string_view image) override;
  std::string builtin_image() override;
  void* load_module(const std::string& image) override;
  void unload_module(void* module) noexcept override;
  void* find_function(void* module, const char* name) override;
  cudalike::Signature signature(void* function) override;
  void launch(void* stream, void* function, const hoist_launch& shape,
              const cudalike::Arguments& arguments) override;

 private:
  /// Calls the runtime on this device, and returns its answer.
  template <class Pointer, class... Values>
  [[nodiscard]] hipError_t attempt(const Symbol<Pointer>& symbol, Values... values) {
    throw_if_lost();
    const Binding binding(*driver_, device_);
    return binding.result() != hipSuccess ? binding.result() : driver_->attempt(symbol, values...);
  }

  template <class Pointer, class... Values>
  void call(const Symbol<Pointer>& symbol, Values... values) {
    check(symbol.name, attempt(symbol, values...));
  }

  /// Like call, but false if the runtime answers `benign`.
  template <class Pointer, class... Values>
  bool call_unless(hipError_t benign, const Symbol<Pointer>& symbol, Values... values) {
    const hipError_t result = attempt(symbol, values...);
    if (result != benign) check(symbol.name, result);
    return result != benign;
  }

  /// A release fails only when the device or the process is ending, which releases it anyway.
  template <class Pointer, class Handle>
  void release(const Symbol<Pointer>& symbol, Handle handle) noexcept {
    const Binding binding(*driver_, device_);
    static_cast<void>(driver_->attempt(symbol, handle));
  }

  void check(const char* name, hipError_t result);

  const std::shared_ptr<const Driver> driver_;
  const Api& api_;
  const int device_;
  Features features_;
};

}  // namespace hoist::rocm
