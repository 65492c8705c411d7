// A CUDA device, through its primary context: the one that PyTorch and the CUDA runtime use.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "common/cudalike/context.hpp"
#include "cuda/driver.hpp"

namespace hoist::embedded {
/// Empty if the build had no compiler for it.
extern const std::string_view builtin_ptx;
}  // namespace hoist::embedded

namespace hoist::cuda {

/// Makes a context current on this thread for a while. It also lifts the limits that a graph
/// capture puts on every thread, or our polling would spoil the application's capture.
class Binding {
 public:
  Binding(const Api& api, CUcontext context) noexcept;
  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding();

  [[nodiscard]] CUresult result() const noexcept { return result_; }

 private:
  const Api& api_;
  CUcontext previous_ = nullptr;
  CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  CUresult result_;
  bool switched_ = false;
};

class Context final : public cudalike::Context {
 public:
  Context(std::shared_ptr<const Driver> driver, std::uint32_t index);
  ~Context() override;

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
  /// Calls the driver in this context, and returns its answer.
  template <class Pointer, class... Values>
  [[nodiscard]] CUresult attempt(const Symbol<Pointer>& symbol, Values... values) {
    throw_if_lost();
    const Binding binding(api_, handle_);
    return binding.result() != CUDA_SUCCESS ? binding.result() : symbol.call(values...);
  }

  template <class Pointer, class... Values>
  void call(const Symbol<Pointer>& symbol, Values... values) {
    check(symbol.name, attempt(symbol, values...));
  }

  /// Like call, but false if the driver answers `benign`.
  template <class Pointer, class... Values>
  bool call_unless(CUresult benign, const Symbol<Pointer>& symbol, Values... values) {
    const CUresult result = attempt(symbol, values...);
    if (result != benign) check(symbol.name, result);
    return result != benign;
  }

  /// A release fails only when the context or the process is ending, which releases it anyway.
  template <class Pointer, class Handle>
  void release(const Symbol<Pointer>& symbol, Handle handle) noexcept {
    const Binding binding(api_, handle_);
    symbol.call(handle);
  }

  void check(const char* name, CUresult result, const std::string& detail = {});
  [[nodiscard]] bool has(CUdevice_attribute attribute) const;

  const std::shared_ptr<const Driver> driver_;
  const Api& api_;
  const int ordinal_;
  const CUdevice device_;
  Features features_;
  CUcontext handle_ = nullptr;
  std::mutex shared_memory_mutex_;  // keeps a function's shared memory limit from being lowered
};

inline CUdeviceptr device_pointer(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

}  // namespace hoist::cuda
