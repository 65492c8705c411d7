// The parts of hoist._core. Each adds its classes, and its methods to those of others.
#pragma once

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

/// Gives a class `close`, under that name, and makes it a context manager.
template <class T, class Close>
void def_closing(nb::class_<T>& type, const char* name, Close close) {
  type.def(name, close)
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [close](T& self, const nb::args&) { close(self); });
}

/// An argument that may be None, and is by default.
inline auto optional_arg(const char* name) { return nb::arg(name) = nb::none(); }

}  // namespace hoist::python
