// hoist.Operation and hoist.Queue, and the methods of Runtime that schedule work.
#include <algorithm>
#include <chrono>
#include <functional>

#include "module.hpp"

namespace hoist::python {
namespace {

struct PyQueue {
  Kept runtime;
  Shared<Queue> queue;

  template <class Function>
  [[nodiscard]] auto call(const Function& function) const {
    return PyRuntime::of(runtime).call([&](const Runtime&) { return function(*queue); });
  }
};

Region region_of(const PyTensor& tensor) {
  return tensor.where.device ? Region(tensor.view->buffer()) : Region(tensor.view->host());
}

std::vector<PyTensor> tensors_from(const PyRuntime& runtime, nb::handle value, const char* what) {
  std::vector<PyTensor> tensors;
  if (value.is_none()) return tensors;
  if (nb::hasattr(value, "__dlpack__")) refuse_type(value, what, "a list of arrays");
  for (const nb::handle one : elements_from(value, what))
    tensors.push_back(PyTensor::from(one, what, &runtime));
  return tensors;
}

/// The tensors that an operation declared, as they lie on the device that was chosen for it.
nb::list local_tensors(const std::vector<PyTensor>& declared, const std::vector<Buffer>& local,
                       const PyStream& stream) {
  nb::list all;
  for (std::size_t i = 0; i < declared.size(); ++i) {
    const TensorView& view = *declared[i].view;
    all.append(PyTensor{share(TensorView(local[i], view.dtype(), view.shape(), view.strides())),
                        Whereabouts::in(stream)});
  }
  return all;
}

PyOperation submit_to_host(const PyRuntime& self, nb::handle function, const nb::kwargs& keywords) {
  const Callback call(function, "function");
  const Ordering ordering(self, keywords);
  return start(self, [&](const Runtime& runtime) {
    return runtime.submit(
        [call, reads = ordering.reads, writes = ordering.writes] { with_gil([&] { call(); }); },
        ordering.options);
  });
}

PyOperation submit_to_device(const PyRuntime& self, nb::handle device, nb::handle function,
                             const nb::kwargs& keywords) {
  const PyStream stream = PyDevice::from(self, device).stream();
  const Callback call(function, "issue");
  const Ordering ordering(self, keywords);
  const auto issue = [call, stream, reads = ordering.reads,
                      writes = ordering.writes](const Stream&) {
    with_gil([&] { call(nb::make_tuple(PyStream(stream))); });
  };
  return start(self, [&](const Runtime& runtime) {
    return runtime.submit(*stream.device.device, issue, ordering.options);
  });
}

PyOperation submit_to_backend(const PyRuntime& self, nb::handle name, nb::handle function,
                              const nb::kwargs& keywords) {
  const std::string backend = text_from(name, "backend");
  const Callback call(function, "issue");
  const Ordering ordering(self, keywords);
  const auto issue = [call, owner = self.kept(), reads = ordering.reads, writes = ordering.writes](
                         const Device& device, const Stream&, const LocalBuffers& local) {
    with_gil([&] {
      const PyStream stream = PyDevice{owner, share(device)}.stream();
      call(nb::make_tuple(PyStream(stream), local_tensors(reads, local.reads, stream),
                          local_tensors(writes, local.writes, stream)));
    });
  };
  return start(self, [&](const Runtime& runtime) {
    return runtime.submit(backend, issue, ordering.options);
  });
}

PyQueue queue_of(const PyRuntime& self, nb::handle target) {
  if (target.is_none()) return {self.kept(), share(self.call(std::mem_fn(&Runtime::host_queue)))};
  if (PyUnicode_Check(target.ptr())) {
    const std::string backend = text_from(target, "target");
    if (backend.find(':') == std::string::npos) {
      return {self.kept(),
              share(self.call([&](const Runtime& runtime) { return runtime.queue(backend); }))};
    }
  }
  const PyDevice device = PyDevice::from(self, target);
  return {self.kept(),
          share(self.call([&](const Runtime& runtime) { return runtime.queue(*device.device); }))};
}

void synchronize_devices(const PyRuntime& self, nb::handle devices) {
  std::vector<Device> all;
  std::vector<PyStream> streams;
  for (const nb::handle one : elements_from(devices, "devices")) {
    all.push_back(*streams.emplace_back(PyDevice::from(self, one).stream()).device.device);
  }
  // Waits first in ways that Ctrl-C can end. From a callback, the runtime refuses the call.
  if (!WithGil::is_in_callback()) {
    for (const Device& device : all) {
      await(self.call([&](const Runtime& runtime) { return runtime.queue(device).drained(); }));
    }
    for (const PyStream& stream : streams) stream.synchronize();
  }
  self.call([&](const Runtime& runtime) { runtime.synchronize(all); });
}

void bind_operation(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<PyOperation>(module, "Operation")
      .def_prop_ro("id", [](const PyOperation& self) { return self.operation->id(); })
      .def_prop_ro("priority", [](const PyOperation& self) { return self.operation->priority(); })
      .def_prop_ro(
          "state",
          [](const PyOperation& self) { return answer([&] { return self.operation->state(); }); })
      .def(
          "wait",
          [](const PyOperation& self, nb::handle timeout) {
            return await(*self.operation, from_python<std::optional<Seconds>>(timeout, "timeout"));
          },
          optional_arg("timeout"))
      .def("cancel",
           [](const PyOperation& self) {
             return without_gil([&] { return self.operation->cancel(); });
           })
      .def(
          "then",
          [](const PyOperation& self, nb::handle callback) {
            const auto tell =
                [call = Callback(callback, "callback")](const std::exception_ptr& error) {
                  with_gil([&] { call(nb::make_tuple(error ? exception_of(error) : nb::none())); });
                };
            return start(PyRuntime::of(self.runtime),
                         [&](const Runtime&) { return self.operation->then(tell); });
          },
          "callback"_a);
}

void bind_queue(nb::module_& module) {
  nb::class_<PyQueue>(module, "Queue")
      .def("status",
           [](const PyQueue& self) { return to_python(self.call(std::mem_fn(&Queue::status))); })
      .def("clear", [](const PyQueue& self) { return self.call(std::mem_fn(&Queue::clear)); })
      .def("pause", [](const PyQueue& self) { self.call(std::mem_fn(&Queue::pause)); })
      .def("resume", [](const PyQueue& self) { self.call(std::mem_fn(&Queue::resume)); })
      .def("available",
           [](const PyQueue& self) {
             return PyOperation{self.runtime, share(self.call(std::mem_fn(&Queue::available)))};
           })
      .def("drained", [](const PyQueue& self) {
        return PyOperation{self.runtime, share(self.call(std::mem_fn(&Queue::drained)))};
      });
}

}  // namespace

bool await(const Operation& operation, std::optional<Seconds> timeout) {
  // Signals do not reach a callback, and only an endless wait is checked for a deadlock.
  if (!timeout && WithGil::is_in_callback())
    return without_gil([&] { return operation.wait(), true; });

  constexpr Seconds slice(0.05);
  const auto began = std::chrono::steady_clock::now();
  for (Seconds left = timeout.value_or(slice);;) {
    if (without_gil([&] { return operation.wait_for(std::min(left, slice)); })) return true;
    heed_signals();
    if (timeout) left = *timeout - (std::chrono::steady_clock::now() - began);
    if (left <= Seconds{}) return false;
  }
}

Ordering::Ordering(const PyRuntime& runtime, nb::dict keywords)
    : reads(tensors_from(runtime, take(keywords, "reads"), "reads")),
      writes(tensors_from(runtime, take(keywords, "writes"), "writes")) {
  if (const nb::object priority = take(keywords, "priority"); !priority.is_none()) {
    options.priority = from_python<std::uint8_t>(priority, "priority");
  }
  if (const nb::object after = take(keywords, "after"); !after.is_none()) {
    options.after = from_python<std::vector<Operation>>(after, "after");
  }
  require_no_more(keywords);
  for (const PyTensor& tensor : reads) {
    options.reads.push_back(region_of(tensor));
    follow(runtime, tensor.where);
  }
  for (const PyTensor& tensor : writes) {
    if (tensor.is_read_only()) refuse("writes: a tensor is read-only");
    options.writes.push_back(region_of(tensor));
    follow(runtime, tensor.where);
  }
}

void Ordering::follow(const PyRuntime& runtime, const Whereabouts& where) {
  if (!where.stream) return;
  options.after.push_back(
      runtime.call([&](const Runtime& open) { return open.record(*where.stream); }));
}

void bind_scheduler(nb::module_& module, RuntimeClass& runtime) {
  using namespace nb::literals;

  bind_operation(module);
  bind_queue(module);
  runtime.def("submit", submit_to_host, "function"_a, "ordering"_a)
      .def("submit_to", submit_to_device, "device"_a, "issue"_a, "ordering"_a)
      .def("submit_to_any", submit_to_backend, "backend"_a, "issue"_a, "ordering"_a)
      .def(
          "barrier",
          [](const PyRuntime& self, nb::handle after) {
            const auto all = from_python<std::vector<Operation>>(after, "after");
            return start(self, [&](const Runtime& open) { return open.barrier(all); });
          },
          "after"_a)
      .def("step", [](const PyRuntime& self) { return self.call(std::mem_fn(&Runtime::step)); })
      .def("queue", queue_of, optional_arg("target"))
      .def("synchronize", synchronize_devices, "devices"_a);
}

}  // namespace hoist::python
