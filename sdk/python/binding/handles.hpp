// The objects that Python holds. Each keeps its runtime's Python object, and so keeps it open.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gil.hpp"
#include "hoist/hoist.hpp"
#include "records.hpp"

namespace hoist::python {

/// hoist.Runtime. The GIL guards it.
class PyRuntime {
 public:
  explicit PyRuntime(Runtime runtime);
  PyRuntime(const PyRuntime&) = delete;
  PyRuntime& operator=(const PyRuntime&) = delete;
  ~PyRuntime();

  static PyRuntime& of(const Kept& object) { return *nb::inst_ptr<PyRuntime>(object.get()); }
  /// At exit. False if one lives on, because a daemon thread is blocked in it.
  static bool close_all();

  [[nodiscard]] Kept kept() const { return keep(nb::find(*this)); }
  [[nodiscard]] bool is_closed() const noexcept { return runtime_ == nullptr; }
  void require_open() const;
  /// If another thread is inside a call, the runtime ends with that call.
  void close();

  /// Returns `function(runtime)`, which runs without the GIL.
  template <class Function>
  [[nodiscard]] auto call(const Function& function) const {
    require_open();
    const Shared<const Runtime> runtime = runtime_;
    return without_gil([&] { return function(*runtime); });
  }

  /// The device's compute stream, or the application's with that handle. Each is wrapped once.
  Shared<Stream> stream(const Device& device, std::optional<std::uintptr_t> handle);

 private:
  Shared<const Runtime> runtime_;
  std::map<std::pair<std::string, std::optional<std::uintptr_t>>, Shared<Stream>> streams_;
};

struct PyStream;

struct PyDevice {
  Kept runtime;
  Shared<Device> device;

  /// From a Device of this runtime, or its id.
  static PyDevice from(const PyRuntime& runtime, nb::handle value);

  [[nodiscard]] PyRuntime& owner() const { return PyRuntime::of(runtime); }
  [[nodiscard]] const DeviceInfo& info() const noexcept { return device->info(); }
  [[nodiscard]] PyStream stream(std::optional<std::uintptr_t> handle = std::nullopt) const;
  bool operator==(const PyDevice& other) const {
    return runtime.get() == other.runtime.get() && info().id == other.info().id;
  }

  template <class Function>
  [[nodiscard]] auto call(const Function& function) const {
    return owner().call([&](const Runtime&) { return function(*device); });
  }
};

struct PyStream {
  PyDevice device;
  Shared<Stream> stream;

  /// Ctrl-C ends the wait.
  void synchronize() const;
  /// Whether this thread is inside a function that the stream runs.
  [[nodiscard]] bool is_running_here() const noexcept;
};

struct PyOperation {
  Kept runtime;
  Shared<Operation> operation;
};

/// Waits, until Ctrl-C at most. False if the time passed first.
bool await(const Operation& operation, std::optional<Seconds> timeout = std::nullopt);

/// The operation that `function(runtime)` starts.
template <class Function>
PyOperation start(const PyRuntime& runtime, const Function& function) {
  return {runtime.kept(), share(runtime.call(function))};
}

struct PyModel {
  PyStream stream;      ///< the compute stream of its device
  Shared<Model> model;  ///< null once it is closed

  static PyModel of(const PyRuntime& runtime, Model loaded);
  [[nodiscard]] Shared<Model> open() const;

  template <class Function>
  [[nodiscard]] auto call(const Function& function) const {
    const Shared<Model> kept = open();
    return stream.device.owner().call([&](const Runtime&) { return function(*kept); });
  }
};

/// Where a tensor lies, and when it may be read.
struct Whereabouts {
  std::optional<PyDevice> device{};  ///< empty on the host
  Shared<Stream> stream{};           ///< in whose order it is ready; null if it is ready now
  std::weak_ptr<Lease> lease{};
  bool is_weight = false;

  static Whereabouts in(const PyStream& stream) { return {stream.device, stream.stream}; }
  /// Waits until any stream, or the host, may read it.
  void await_ready() const;
};

struct PyTensor {
  Shared<TensorView> view;
  Whereabouts where{};

  static PyTensor of(const Tensor& tensor, Whereabouts where);
  /// In new memory of the host, which belongs to no runtime.
  static PyTensor on_host(DType dtype, const Shape& shape);
  /// From a Tensor, or without a copy from an array or a buffer. Only with a runtime may an array
  /// lie on a device.
  static PyTensor from(nb::handle value, std::string_view what, const PyRuntime* runtime);

  [[nodiscard]] bool is_dense() const;
  [[nodiscard]] bool is_read_only() const { return where.is_weight || !view->is_writable(); }
};

struct PyQuantized {
  Shared<QuantizedTensor> tensor;
  Whereabouts where;
};

/// The object inside an instance of a bound class. Raises TypeError for anything else.
template <class T>
T& unwrap(nb::handle value, std::string_view what, std::string_view expected) {
  if (!nb::isinstance<T>(value)) refuse_type(value, what, expected);
  return nb::cast<T&>(value);
}

std::vector<Device> devices_from(const PyRuntime& runtime, nb::handle value);
/// A Checkpoint, or one opened from a path.
Checkpoint checkpoint_from(nb::handle value, std::string_view what);
/// The `priority`, `after`, `reads` and `writes` among the keywords, and no others. The operation
/// also goes behind the streams that its tensors are ready in.
struct Ordering {
  Ordering(const PyRuntime& runtime, nb::dict keywords);
  void follow(const PyRuntime& runtime, const Whereabouts& where);

  OperationOptions options;
  std::vector<PyTensor> reads;
  std::vector<PyTensor> writes;
};

Config config_from(nb::handle value);
/// The Python exception that `error` would raise.
nb::object exception_of(const std::exception_ptr& error);

template <>
struct Special<Patch> {
  static Patch from(nb::handle value, std::string_view what) {
    return unwrap<Patch>(value, what, "a hoist.Patch");
  }
};

template <>
struct Special<Operation> {
  static Operation from(nb::handle value, std::string_view what) {
    return *unwrap<PyOperation>(value, what, "a hoist.Operation").operation;
  }
};

}  // namespace hoist::python
