// hoist.Tensor.
#include <new>

#include "dlpack.hpp"
#include "module.hpp"

namespace hoist::python {
namespace {

PyTensor import_buffer(nb::handle object, std::string_view what) {
  const nb::object memory = nb::steal(PyMemoryView_FromObject(object.ptr()));
  if (!memory.is_valid()) throw nb::python_error();
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(memory.ptr());
  if (PyBuffer_IsContiguous(&buffer, 'C') == 0)
    refuse(std::string(what) + ": a buffer must be contiguous");
  const std::span bytes(static_cast<std::byte*>(buffer.buf), static_cast<std::size_t>(buffer.len));
  const TensorView view = buffer.readonly != 0
                              ? TensorView(std::as_bytes(bytes), DType::u8, {bytes.size()})
                              : TensorView(bytes, DType::u8, {bytes.size()});
  return {share(view.owning(keep(memory)))};
}

std::uint64_t bytes_in(const PyTensor& tensor) {
  return bytes_of(tensor.view->dtype(), tensor.view->shape());
}

PyTensor reinterpreted(const PyTensor& self, nb::handle type, nb::handle extents) {
  const auto dtype = from_python<DType>(type, "dtype");
  const auto shape = from_python<Shape>(extents, "shape");
  return {share(self.view->viewed_as(dtype, shape)), self.where};
}

std::uintptr_t address_of(const PyTensor& self) {
  if (!self.view->host().empty()) return reinterpret_cast<std::uintptr_t>(self.view->host().data());
  return bytes_in(self) == 0 ? 0 : reinterpret_cast<std::uintptr_t>(self.view->buffer().data());
}

}  // namespace

void Whereabouts::await_ready() const {
  if (!stream || device->owner().is_closed()) return;
  const PyStream producer{*device, stream};
  if (!producer.is_running_here()) producer.synchronize();
}

PyTensor PyTensor::of(const Tensor& tensor, Whereabouts where) {
  const Tensor stored = tensor.is_transposed() ? tensor.transposed() : tensor;
  const TensorView view =
      where.device
          ? TensorView(stored.buffer(), stored.dtype(), stored.shape())
          : TensorView(stored.host(), stored.dtype(), stored.shape()).owning(share(stored));
  return {share(tensor.is_transposed() ? view.transposed() : view), std::move(where)};
}

PyTensor PyTensor::on_host(DType dtype, const Shape& shape) {
  constexpr std::align_val_t alignment{256};  // as DLPack asks
  const std::uint64_t bytes = bytes_of(dtype, shape);
  const std::shared_ptr<void> memory(operator new(bytes, alignment),
                                     [](void* first) { operator delete(first, alignment); });
  return {share(TensorView(std::span(static_cast<std::byte*>(memory.get()), bytes), dtype, shape)
                    .owning(memory))};
}

PyTensor PyTensor::from(nb::handle value, std::string_view what, const PyRuntime* runtime) {
  if (nb::isinstance<PyTensor>(value)) return nb::cast<PyTensor>(value);
  if (nb::hasattr(value, "__dlpack__")) return import_tensor(value, what, runtime);
  if (PyObject_CheckBuffer(value.ptr()) != 0) return import_buffer(value, what);
  refuse_type(value, what, "an array with __dlpack__, or bytes");
}

bool PyTensor::is_dense() const {
  std::uint64_t stride = 1;
  for (std::size_t i = view->shape().size(); i-- > 0;) {
    if (view->shape()[i] > 1 && view->strides()[i] != stride)
      return elements_of(view->shape()) == 0;
    stride *= view->shape()[i];
  }
  return true;
}

void bind_tensors(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<PyTensor>(module, "Tensor")
      .def_prop_ro("dtype", [](const PyTensor& self) { return to_python(self.view->dtype()); })
      .def_prop_ro("shape", [](const PyTensor& self) { return to_python(self.view->shape()); })
      .def_prop_ro("strides", [](const PyTensor& self) { return to_python(self.view->strides()); })
      .def_prop_ro("nbytes", bytes_in)
      .def_prop_ro("address", address_of)
      .def_prop_ro("is_read_only", &PyTensor::is_read_only)
      .def_prop_ro("device",
                   [](const PyTensor& self) {
                     return self.where.device ? nb::cast(PyDevice(*self.where.device)) : nb::none();
                   })
      .def("__repr__",
           [](const PyTensor& self) {
             return to_python("<hoist.Tensor " + std::string(name_of(self.view->dtype())) + " " +
                              format_shape(self.view->shape()) + " on " +
                              (self.where.device ? self.where.device->info().id : "the host") +
                              ">");
           })
      .def("view", reinterpreted, "dtype"_a, "shape"_a)
      .def(
          "sliced",
          [](const PyTensor& self, std::size_t dimension, std::uint64_t first, std::uint64_t count,
             std::uint64_t step) {
            return PyTensor{share(self.view->sliced(dimension, first, count, step)), self.where};
          },
          "dimension"_a, "first"_a, "count"_a, "step"_a = 1)
      .def(
          "transposed",
          [](const PyTensor& self, std::size_t one, std::size_t other) {
            return PyTensor{share(self.view->transposed(one, other)), self.where};
          },
          "one"_a = 0, "other"_a = 1)
      .def("__dlpack__", export_tensor, nb::kw_only(), optional_arg("stream"),
           optional_arg("max_version"), optional_arg("dl_device"), optional_arg("copy"))
      .def("__dlpack_device__", [](const PyTensor& self) {
        const dlpack::device device = dlpack_device_of(self.where);
        return nb::make_tuple(device.device_type, device.device_id);
      });

  module.def(
      "from_dlpack",
      [](nb::handle array, nb::handle runtime) {
        // Only an array on a device needs the default runtime to be started.
        const bool is_on_device =
            nb::hasattr(array, "__dlpack_device__") &&
            !array.attr("__dlpack_device__")()[0].equal(nb::int_(std::int32_t{dl_cpu}));
        const nb::object owner = runtime.is_none() && is_on_device
                                     ? nb::module_::import_("hoist").attr("default_runtime")()
                                     : nb::borrow(runtime);
        return PyTensor::from(
            array, "array",
            owner.is_none() ? nullptr : &unwrap<PyRuntime>(owner, "runtime", "a hoist.Runtime"));
      },
      "array"_a, optional_arg("runtime"));
}

}  // namespace hoist::python
