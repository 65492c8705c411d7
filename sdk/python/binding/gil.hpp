// How Python's lock and Hoist's threads keep out of each other's way. There are two rules:
// - Hoist is called, and its handles are destroyed, without the GIL.
// - The GIL is taken only to run a Callback, where Hoist holds no lock. A Python object that is let
//   go anywhere else waits until some thread has the GIL anyway.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>
#include <utility>

#include "hoist/error.hpp"

namespace hoist::python {

namespace nb = nanobind;

/// Lets go of the GIL for a scope.
class WithoutGil {
 public:
  WithoutGil() noexcept : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

template <class Function>
auto without_gil(const Function& function) {
  const WithoutGil scope;
  return function();
}

/// Takes the GIL for a scope, on a thread that Hoist has called back. Throws ErrorCode::cancelled
/// once the interpreter is on its way out.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

  /// Whether this thread is inside one, so that Hoist may be waiting for it.
  static bool is_in_callback() noexcept;

 private:
  PyGILState_STATE state_;
};

using Destroy = void (*)(const void* object);

/// Calls `destroy` later, with the GIL and outside any callback.
void postpone(const void* object, Destroy destroy) noexcept;

/// Destroys without the GIL, on whichever thread. It leaves alone what has been abandoned.
class Disposal {
 public:
  explicit Disposal(Destroy destroy) noexcept;
  void operator()(const void* object) const noexcept;

 private:
  Destroy destroy_;
  unsigned generation_;
};

/// A handle of Hoist's that may be dropped with or without the GIL.
template <class T>
using Shared = std::shared_ptr<T>;

template <class T>
Shared<T> share(T value) {
  return {new T(std::move(value)),
          Disposal([](const void* object) { delete static_cast<const T*>(object); })};
}

/// A Python object that may be copied and dropped with or without the GIL.
using Kept = std::shared_ptr<PyObject>;
Kept keep(nb::handle object);

/// A Python exception on its way through Hoist.
class Raised : public Error {
 public:
  explicit Raised(const nb::python_error& error);
  [[nodiscard]] nb::handle exception() const noexcept { return exception_.get(); }

 private:
  Kept exception_;
};

/// Runs `function` with the GIL from inside Hoist, and throws what Python raises as Raised.
template <class Function>
auto with_gil(const Function& function) {
  const WithGil scope;
  try {
    return function();
  } catch (const nb::python_error& error) {
    throw Raised(error);
  }
}

/// A Python function for Hoist to call, inside `with_gil`.
class Callback {
 public:
  /// Raises TypeError unless it is callable.
  Callback(nb::handle function, const char* what);
  nb::object operator()(const nb::tuple& arguments = {}) const;

 private:
  Kept function_;
};

/// With the GIL: runs the handlers of signals that have arrived, and throws what they raise.
void heed_signals();

/// Called once, so that the child of a fork abandons what it inherits.
void watch_forks();
/// Leaks the handles that exist now, whose ends could wait for threads that will never go on.
void abandon_handles() noexcept;
/// From now on no callback runs, and Python objects that Hoist lets go are leaked.
void leave_interpreter() noexcept;

}  // namespace hoist::python
