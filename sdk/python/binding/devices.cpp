// hoist.Device with its memory, and hoist.Stream.
#include <functional>

#include "module.hpp"

HOIST_RECORD(Capabilities, "Capabilities", pinning, registration, empty_cache, peer_copy,
             unified_memory, timing, kernels, convert, host_functions, occupy, strided_copy,
             low_rank, decode);

namespace hoist::python {
namespace {

thread_local const Stream* running_stream = nullptr;

struct PySubscription {
  Kept runtime;
  Shared<Subscription> token;
};

/// The subscription holds the function, where the garbage collector sees it, and Hoist holds only
/// a weak reference. So an object may keep a subscription to its own method.
nb::object subscribe(const PyDevice& self, nb::handle give_up) {
  const Callback checked(give_up, "give_up");
  nb::object subscription = nb::cast(PySubscription{self.runtime, nullptr});
  subscription.attr("_give_up") = give_up;
  const Callback find(nb::weakref(subscription), "a weak reference");
  const auto call = [find](std::uint64_t bytes) {
    with_gil([&] {
      const nb::object found = find();
      if (!found.is_none()) Callback(found.attr("_give_up"), "give_up")(nb::make_tuple(bytes));
    });
  };
  nb::cast<PySubscription&>(subscription).token =
      share(self.call([&](const Device& device) { return device.on_pressure(call); }));
  return subscription;
}

PyTensor empty_on(const PyDevice& self, nb::handle extents, nb::handle type, nb::handle order) {
  const auto shape = from_python<Shape>(extents, "shape");
  const auto dtype = from_python<DType>(type, "dtype");
  const Shared<Stream> stream =
      order.is_none() ? nullptr : unwrap<PyStream>(order, "stream", "a hoist.Stream").stream;
  return {share(self.call([&](const Device& device) {
            const std::uint64_t bytes = bytes_of(dtype, shape);
            return TensorView(stream ? device.allocate(bytes, *stream) : device.allocate(bytes),
                              dtype, shape);
          })),
          {self, stream}};
}

PyTensor empty_near(const PyDevice& self, nb::handle extents, nb::handle type) {
  const auto shape = from_python<Shape>(extents, "shape");
  const auto dtype = from_python<DType>(type, "dtype");
  return {share(self.call([&](const Device& device) {
    return TensorView(device.allocate_host(bytes_of(dtype, shape)), dtype, shape);
  }))};
}

void run_on(const PyStream& self, nb::handle function) {
  const auto kernel = [call = Callback(function, "function"), stream = self.stream.get()] {
    const std::unique_ptr<const Stream, void (*)(const Stream*)> mark(
        running_stream = stream, [](const Stream*) { running_stream = nullptr; });
    with_gil([&] { call(); });
  };
  self.device.call([&](const Device&) { self.stream->run(kernel); });
}

nb::class_<PyDevice> bind_device(nb::module_& module) {
  using namespace nb::literals;

  return nb::class_<PyDevice>(module, "Device")
      .def_prop_ro("id", [](const PyDevice& self) { return to_python(self.info().id); })
      .def_prop_ro("info", [](const PyDevice& self) { return to_python(self.info()); })
      .def_prop_ro("runtime", [](const PyDevice& self) { return nb::borrow(self.runtime.get()); })
      .def("__eq__", &PyDevice::operator==, nb::is_operator())
      .def("__hash__", [](const PyDevice& self) { return nb::hash(to_python(self.info().id)); })
      .def("__repr__",
           [](const PyDevice& self) {
             return to_python("<hoist.Device " + self.info().id + ", " + self.info().name + ">");
           })
      .def("capabilities",
           [](const PyDevice& self) {
             return to_python(self.call(std::mem_fn(&Device::capabilities)));
           })
      .def_prop_ro("is_lost",
                   [](const PyDevice& self) { return self.call(std::mem_fn(&Device::is_lost)); })
      .def("memory",
           [](const PyDevice& self) { return to_python(self.call(std::mem_fn(&Device::memory))); })
      .def(
          "set_budget",
          [](const PyDevice& self, nb::handle size) {
            const std::uint64_t bytes = size_from(size, "size", self.info().total_bytes);
            self.call([&](const Device& device) { device.set_budget(bytes); });
          },
          "size"_a)
      .def(
          "reclaim",
          [](const PyDevice& self, nb::handle size) {
            const std::uint64_t bytes = size_from(size, "size", self.info().total_bytes);
            return self.call([&](const Device& device) { return device.reclaim(bytes); });
          },
          "size"_a)
      .def("empty_cache",
           [](const PyDevice& self) { self.call(std::mem_fn(&Device::empty_cache)); })
      .def("on_pressure", subscribe, "give_up"_a)
      .def("empty", empty_on, "shape"_a, "dtype"_a = "u8", optional_arg("stream"))
      .def("empty_on_host", empty_near, "shape"_a, "dtype"_a = "u8")
      .def("stream", [](const PyDevice& self) { return self.stream(); })
      .def("create_stream",
           [](const PyDevice& self) {
             return PyStream{self, share(self.call(std::mem_fn(&Device::create_stream)))};
           })
      .def(
          "import_stream",
          [](const PyDevice& self, nb::handle handle) {
            return self.stream(count_from(handle, "native", UINTPTR_MAX));
          },
          "native"_a);
}

void bind_stream(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<PyStream>(module, "Stream")
      .def_prop_ro("device", [](const PyStream& self) { return self.device; })
      .def_prop_ro("native",
                   [](const PyStream& self) {
                     return reinterpret_cast<std::uintptr_t>(self.stream->native().value);
                   })
      .def(
          "__eq__",
          [](const PyStream& self, const PyStream& other) { return self.stream == other.stream; },
          nb::is_operator())
      .def("__hash__",
           [](const PyStream& self) { return std::hash<Shared<Stream>>()(self.stream); })
      .def("run", run_on, "function"_a)
      .def(
          "occupy",
          [](const PyStream& self, nb::handle seconds) {
            const Seconds duration = duration_from(seconds, "seconds");
            self.device.call([&](const Device&) { self.stream->occupy(duration); });
          },
          "seconds"_a)
      .def("record",
           [](const PyStream& self) {
             return start(self.device.owner(),
                          [&](const Runtime& runtime) { return runtime.record(*self.stream); });
           })
      .def("synchronize", &PyStream::synchronize);
}

}  // namespace

PyStream PyDevice::stream(std::optional<std::uintptr_t> handle) const {
  return {*this, owner().stream(*device, handle)};
}

bool PyStream::is_running_here() const noexcept { return running_stream == stream.get(); }

void PyStream::synchronize() const {
  if (!WithGil::is_in_callback()) {
    const Operation reached =
        device.owner().call([&](const Runtime& runtime) { return runtime.record(*stream); });
    try {
      await(reached);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the stream's own account follows
    }
  }
  device.call([&](const Device&) { stream->synchronize(); });
}

nb::class_<PyDevice> bind_devices(nb::module_& module) {
  nb::class_<PySubscription> subscription(module, "Subscription", nb::dynamic_attr(),
                                          nb::is_weak_referenceable());
  def_closing(subscription, "close", [](PySubscription& self) { self.token.reset(); });
  bind_stream(module);
  return bind_device(module);
}

}  // namespace hoist::python
