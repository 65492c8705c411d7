// The parts of hoist._core. Each adds its classes, and its methods to those of others.
#pragma once

#include <csignal>
#include <optional>

#include "handles.hpp"

namespace hoist::python {

using RuntimeClass = nb::class_<PyRuntime>;

void bind_errors();
RuntimeClass bind_runtime(nb::module_& module);
void bind_config(nb::module_& module, RuntimeClass& runtime);
nb::class_<PyDevice> bind_devices(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_scheduler(nb::module_& module, RuntimeClass& runtime);
void bind_transfers(RuntimeClass& runtime);
void bind_layouts(nb::module_& module, RuntimeClass& runtime);
void bind_checkpoints(nb::module_& module);
void bind_patches(nb::module_& module);
void bind_models(nb::module_& module, RuntimeClass& runtime);
void bind_leases(nb::module_& module, nb::class_<PyModel>& model);
void bind_policy(nb::module_& module, RuntimeClass& runtime, nb::class_<PyDevice>& device);
void bind_traces(nb::module_& module, RuntimeClass& runtime);
void bind_shards(nb::module_& module, RuntimeClass& runtime);
void bind_split_models(nb::module_& module, RuntimeClass& runtime);

/// While it lives, Ctrl-C ends the process. It is for clean-up that the user has asked to leave,
/// and that a device which hangs could hold up for as long as its timeout.
class FatalInterrupt {
 public:
  FatalInterrupt() {
    sigaction(SIGINT, nullptr, &before_);
    if (before_.sa_handler != SIG_IGN) std::signal(SIGINT, SIG_DFL);
  }
  FatalInterrupt(const FatalInterrupt&) = delete;
  FatalInterrupt& operator=(const FatalInterrupt&) = delete;
  ~FatalInterrupt() { sigaction(SIGINT, &before_, nullptr); }

 private:
  struct sigaction before_{};
};

/// Gives a class `close`, under that name, and makes it a context manager.
template <class T, class Close>
void def_closing(nb::class_<T>& type, const char* name, Close close) {
  type.def(name, close)
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [close](T& self, const nb::args& exception) {
        std::optional<FatalInterrupt> second;
        if (!exception.empty() && exception[0].is(nb::handle(PyExc_KeyboardInterrupt)))
          second.emplace();
        close(self);
      });
}

/// An argument that may be None, and is by default.
inline auto optional_arg(const char* name) { return nb::arg(name) = nb::none(); }

}  // namespace hoist::python
