// hoist.Layout and hoist.QuantizedTensor, and the methods of Runtime that pack and decode.
#include <functional>

#include "dlpack.hpp"
#include "module.hpp"

HOIST_RECORD(PartInfo, "PartInfo", name, dtype, shape, bytes);

namespace hoist::python {
namespace {

struct PyLayout {
  std::shared_ptr<const Layout> layout;
};

PyQuantized quantized(const PyRuntime& self, nb::handle array, nb::handle name, nb::handle place) {
  const PyDevice device = PyDevice::from(self, place);
  const std::string layout = text_from(name, "layout");
  const PyTensor values = PyTensor::from(array, "array", &self);
  const DType dtype = values.view->dtype();
  const Shape& shape = values.view->shape();
  const HostBuffer host =
      device.call([&](const Device& near) { return near.allocate_host(bytes_of(dtype, shape)); });
  values.where.await_ready();
  await(self.call([&](const Runtime& runtime) {
    return runtime.copy(*values.view, TensorView(host, dtype, shape));
  }));
  return {share(self.call([&](const Runtime& runtime) {
            return runtime.quantize(Tensor(dtype, shape, host), layout, *device.device);
          })),
          {device}};
}

PyQuantized assembled(const PyRuntime& self, nb::handle arrays, nb::handle name, nb::handle shape,
                      nb::handle place, nb::handle dtype) {
  const PyDevice device = PyDevice::from(self, place);
  const auto layout = self.call(std::mem_fn(&Runtime::layouts)).at(text_from(name, "layout"));
  NamedTensors parts;
  for (const nb::handle item : items_from(arrays, "parts")) {
    const std::string part = text_from(item[0], "parts");
    const PyTensor given = PyTensor::from(item[1], part, &self);
    const Shared<TensorView> copy = copy_of(self, given, device, given.view->dtype()).view;
    parts.emplace(part, Tensor(copy->dtype(), copy->shape(), copy->buffer()));
  }
  // DLPack has no type for GGUF's blocks, so they come as bytes.
  const auto extents = from_python<Shape>(shape, "shape");
  const PartInfo data = layout->parts(extents).front();
  if (const auto found = parts.find(data.name);
      found != parts.end() && is_block_type(data.dtype) && found->second.bytes() == data.bytes) {
    found->second = Tensor(data.dtype, data.shape, found->second.buffer());
  }
  return {
      share(QuantizedTensor(layout, extents, from_python<DType>(dtype, "dtype"), std::move(parts))),
      {device}};
}

PyTensor decoded(const PyRuntime& self, const PyQuantized& packed, nb::handle order) {
  const Whereabouts& where = packed.where;
  const PyStream stream = !order.is_none() ? unwrap<PyStream>(order, "stream", "a hoist.Stream")
                          : where.stream   ? PyStream{*where.device, where.stream}
                                           : where.device->stream();
  const bool is_other = where.stream && where.stream != stream.stream;
  const Shared<Lease> lease = is_other ? where.lease.lock() : nullptr;
  if (is_other && !lease) where.await_ready();
  PyTensor values = PyTensor::of(self.call([&](const Runtime& runtime) {
    if (lease) lease->use_on(*stream.stream);
    return runtime.decode(*stream.stream, *packed.tensor);
  }),
                                 Whereabouts::in(stream));
  if (is_other && !lease) values.where.await_ready();
  return values;
}

void bind_layout(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<PyLayout>(module, "Layout")
      .def_prop_ro("name", [](const PyLayout& self) { return to_python(self.layout->name()); })
      .def_prop_ro("parents",
                   [](const PyLayout& self) { return to_python(self.layout->info().parents); })
      .def_prop_ro("encodes", [](const PyLayout& self) { return self.layout->info().encodes; })
      .def("__repr__",
           [](const PyLayout& self) {
             return to_python("<hoist.Layout " + self.layout->name() + ">");
           })
      .def(
          "parts",
          [](const PyLayout& self, nb::handle shape) {
            return to_python(self.layout->parts(from_python<Shape>(shape, "shape")));
          },
          "shape"_a)
      .def(
          "has_fast_product",
          [](const PyLayout& self, const PyDevice& device) {
            return self.layout->has_fast_product(device.info());
          },
          "device"_a);
}

void bind_quantized(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<PyQuantized>(module, "QuantizedTensor")
      .def_prop_ro("layout",
                   [](const PyQuantized& self) { return to_python(self.tensor->layout()->name()); })
      .def_prop_ro("dtype", [](const PyQuantized& self) { return to_python(self.tensor->dtype()); })
      .def_prop_ro("shape", [](const PyQuantized& self) { return to_python(self.tensor->shape()); })
      .def_prop_ro("nbytes", [](const PyQuantized& self) { return self.tensor->bytes(); })
      .def_prop_ro("device", [](const PyQuantized& self) { return *self.where.device; })
      .def_prop_ro("is_transposed",
                   [](const PyQuantized& self) { return self.tensor->is_transposed(); })
      .def_prop_ro("parts",
                   [](const PyQuantized& self) {
                     nb::dict parts;
                     for (const auto& [name, part] : self.tensor->parts()) {
                       parts[to_python(name)] = PyTensor::of(part, self.where);
                     }
                     return parts;
                   })
      .def("transposed",
           [](const PyQuantized& self) {
             return PyQuantized{share(self.tensor->transposed()), self.where};
           })
      .def(
          "as_dtype",
          [](const PyQuantized& self, nb::handle dtype) {
            return PyQuantized{share(self.tensor->as(from_python<DType>(dtype, "dtype"))),
                               self.where};
          },
          "dtype"_a);
}

}  // namespace

void bind_layouts(nb::module_& module, RuntimeClass& runtime) {
  using namespace nb::literals;

  bind_layout(module);
  bind_quantized(module);
  runtime
      .def("layouts",
           [](const PyRuntime& self) {
             const LayoutRegistry registry = self.call(std::mem_fn(&Runtime::layouts));
             nb::dict all;
             for (const auto& layout : registry.all())
               all[to_python(layout->name())] = PyLayout{layout};
             return all;
           })
      .def("quantize", quantized, "array"_a, "layout"_a, "device"_a)
      .def("assemble", assembled, "parts"_a, "layout"_a, "shape"_a, "device"_a, "dtype"_a = "f32")
      .def("decode", decoded, "tensor"_a, optional_arg("stream"));
}

}  // namespace hoist::python
