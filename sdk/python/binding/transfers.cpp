// The methods of Runtime that copy, and that ask what a copy would cost.
#include "dlpack.hpp"
#include "module.hpp"

HOIST_RECORD(Route::Leg, "Leg", name, bytes, latency, bandwidth, is_measured);
HOIST_RECORD(Route, "Route", strategy, reason, predicted, chunks, legs);

namespace hoist::python {
namespace {

PyOperation start_copy(const PyRuntime& self, const PyTensor& from, const PyTensor& to,
                       Ordering ordering) {
  if (to.is_read_only()) refuse("target: it is read-only");
  ordering.follow(self, from.where);
  ordering.follow(self, to.where);
  return start(self, [&](const Runtime& runtime) {
    return runtime.copy(*from.view, *to.view, ordering.options);
  });
}

PyTensor moved(const PyRuntime& self, nb::handle array, nb::handle place, nb::handle type,
               bool must_copy) {
  PyTensor from = PyTensor::from(array, "array", &self);
  const auto device = place.is_none() ? std::nullopt : std::optional(PyDevice::from(self, place));
  const DType dtype = from_python<std::optional<DType>>(type, "dtype").value_or(from.view->dtype());
  if (!must_copy && from.where.device == device && dtype == from.view->dtype()) return from;
  return copy_of(self, from, device, dtype);
}

/// "pageable", "pinned", a device or its id, or a path object.
Place place_from(const PyRuntime& runtime, nb::handle value, DType dtype) {
  if (nb::hasattr(value, "__fspath__")) return {path_from(value, "place"), dtype};
  if (value.equal(nb::str("pageable"))) return {HostMemory::pageable, dtype};
  if (value.equal(nb::str("pinned"))) return {HostMemory::pinned, dtype};
  return {*PyDevice::from(runtime, value).device, dtype};
}

nb::object route_between(const PyRuntime& self, nb::handle source, nb::handle target,
                         nb::handle size, nb::handle type, nb::handle target_type) {
  const auto dtype = from_python<DType>(type, "dtype");
  const Place from = place_from(self, source, dtype);
  const Place to = place_from(
      self, target, from_python<std::optional<DType>>(target_type, "target_dtype").value_or(dtype));
  const DTypeBlock block = block_of(dtype);
  const std::uint64_t elements = size_from(size, "size") / block.bytes * block.elements;
  return to_python(
      self.call([&](const Runtime& runtime) { return runtime.route(from, to, elements); }));
}

}  // namespace

PyTensor copy_of(const PyRuntime& runtime, const PyTensor& tensor,
                 const std::optional<PyDevice>& device, DType dtype) {
  const Shape& shape = tensor.view->shape();
  const auto allocate = [&](const Device& on) {
    return TensorView(on.allocate(bytes_of(dtype, shape)), dtype, shape);
  };
  PyTensor copy =
      device ? PyTensor{share(device->call(allocate)), {device}} : PyTensor::on_host(dtype, shape);
  await(*start_copy(runtime, tensor, copy, Ordering(runtime, {})).operation);
  return copy;
}

void bind_transfers(RuntimeClass& runtime) {
  using namespace nb::literals;

  runtime
      .def(
          "copy",
          [](const PyRuntime& self, nb::handle source, nb::handle target,
             const nb::kwargs& keywords) {
            return start_copy(self, PyTensor::from(source, "source", &self),
                              PyTensor::from(target, "target", &self), Ordering(self, keywords));
          },
          "source"_a, "target"_a, "ordering"_a)
      .def("move", moved, "array"_a, "device"_a.none(), nb::kw_only(), optional_arg("dtype"),
           "copy"_a = false)
      .def("route", route_between, "source"_a, "target"_a, "size"_a, nb::kw_only(),
           "dtype"_a = "u8", optional_arg("target_dtype"));
}

}  // namespace hoist::python
