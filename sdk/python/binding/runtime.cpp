// hoist.Runtime: its life, and its devices. The other files add their own methods to it.
#include <chrono>
#include <functional>
#include <set>
#include <thread>

#include "module.hpp"

namespace hoist::python {
namespace {

/// Guarded by the GIL. It is never destroyed, since a runtime may outlive static objects.
std::set<PyRuntime*>& living_runtimes() {
  static auto* const runtimes = new std::set<PyRuntime*>;
  return *runtimes;
}

/// A runtime waits for its callbacks, so the garbage collector must not end it inside one.
Shared<const Runtime> share_runtime(Runtime runtime) {
  auto* const inner = new Shared<Runtime>(share(std::move(runtime)));
  return {inner->get(), [inner](const Runtime*) {
            const Destroy destroy = [](const void* last) {
              delete static_cast<const Shared<Runtime>*>(last);
            };
            WithGil::is_in_callback() ? postpone(inner, destroy) : destroy(inner);
          }};
}

Runtime start_runtime(nb::handle config, nb::handle own_policy) {
  const Config settings = config_from(config);
  const Policy policy =
      own_policy.is_none() ? Policy() : unwrap<Policy>(own_policy, "policy", "a hoist.Policy");
  const Callback log(nb::module_::import_("hoist._support").attr("log"), "log");
  const auto sink = [log](LogLevel level, std::string_view message) {
    with_gil([&] { log(nb::make_tuple(static_cast<int>(level), to_python(message))); });
  };
  return without_gil([&] { return Runtime(settings, policy, sink); });
}

template <class Function>
PyDevice found_device(const PyRuntime& runtime, const Function& find) {
  return {runtime.kept(), share(runtime.call(find))};
}

template <class Function>
nb::list found_devices(const PyRuntime& runtime, const Function& find) {
  nb::list all;
  for (Device& device : runtime.call(find))
    all.append(PyDevice{runtime.kept(), share(std::move(device))});
  return all;
}

}  // namespace

PyRuntime::PyRuntime(Runtime runtime) : runtime_(share_runtime(std::move(runtime))) {
  living_runtimes().insert(this);
}

PyRuntime::~PyRuntime() {
  living_runtimes().erase(this);
  runtime_.reset();
}

bool PyRuntime::close_all() {
  bool have_all_ended = true;
  // Closing lets other threads run, which may make and drop runtimes.
  while (!living_runtimes().empty()) {
    PyRuntime* const living = living_runtimes().extract(living_runtimes().begin()).value();
    const Shared<const Runtime> runtime = std::move(living->runtime_);
    // Daemon threads get a second to come out of their calls.
    for (int naps = 0; runtime.use_count() > 1 && naps < 200; ++naps) {
      without_gil([] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
    }
    have_all_ended &= runtime.use_count() <= 1;
  }
  return have_all_ended;
}

void PyRuntime::require_open() const {
  if (is_closed()) refuse("the runtime is closed");
}

void PyRuntime::close() {
  const auto streams = std::exchange(streams_, {});
  runtime_.reset();
}

Shared<Stream> PyRuntime::stream(const Device& device, std::optional<std::uintptr_t> handle) {
  const std::pair key(device.info().id, handle);
  if (const auto known = streams_.find(key); known != streams_.end()) return known->second;
  const Shared<Stream> made = share(call([&](const Runtime&) {
    Stream own = device.stream();
    if (!handle) return own;
    return device.import_stream({own.native().kind, reinterpret_cast<void*>(*handle)});
  }));
  return streams_.try_emplace(key, made).first->second;
}

PyDevice PyDevice::from(const PyRuntime& runtime, nb::handle value) {
  if (PyUnicode_Check(value.ptr())) {
    const std::string id = text_from(value, "device");
    return found_device(runtime, [&](const Runtime& open) { return open.device(id); });
  }
  const PyDevice& device = unwrap<PyDevice>(value, "device", "a hoist.Device or its id");
  if (&device.owner() != &runtime) refuse(device.info().id + " belongs to another runtime");
  return device;
}

std::vector<Device> devices_from(const PyRuntime& runtime, nb::handle value) {
  std::vector<Device> devices;
  for (const nb::handle one : elements_from(value, "devices"))
    devices.push_back(*PyDevice::from(runtime, one).device);
  return devices;
}

RuntimeClass bind_runtime(nb::module_& module) {
  using namespace nb::literals;

  RuntimeClass type(module, "Runtime", nb::is_weak_referenceable());
  def_closing(type, "close", [](PyRuntime& self) { self.close(); });
  type.def(
          "__init__",
          [](PyRuntime* self, nb::handle config, nb::handle policy) {
            new (self) PyRuntime(start_runtime(config, policy));
          },
          optional_arg("config"), optional_arg("policy"))
      .def_prop_ro("closed", &PyRuntime::is_closed)
      .def("plugins",
           [](const PyRuntime& self) {
             return to_python(self.call(std::mem_fn(&Runtime::plugins)));
           })
      .def(
          "add_plugin",
          [](const PyRuntime& self, nb::handle file) {
            const std::filesystem::path path = path_from(file, "file");
            return to_python(
                self.call([&](const Runtime& runtime) { return runtime.add_plugin(path); }));
          },
          "file"_a)
      .def(
          "devices",
          [](const PyRuntime& self) { return found_devices(self, std::mem_fn(&Runtime::devices)); })
      .def("distinct_devices",
           [](const PyRuntime& self) {
             return found_devices(self, std::mem_fn(&Runtime::distinct_devices));
           })
      .def("device", &PyDevice::from, "id"_a)
      .def("best_device",
           [](const PyRuntime& self) {
             return found_device(self, std::mem_fn(&Runtime::best_device));
           })
      .def("best_device_reason",
           [](const PyRuntime& self) {
             return to_python(self.call(std::mem_fn(&Runtime::best_device_reason)));
           })
      .def(
          "device_for",
          [](const PyRuntime& self, nb::handle name) {
            const Role role = from_python<Role>(name, "role");
            return found_device(self,
                                [&](const Runtime& runtime) { return runtime.device_for(role); });
          },
          "role"_a)
      .def("host_memory", [](const PyRuntime& self) {
        return to_python(self.call(std::mem_fn(&Runtime::host_memory)));
      });
  return type;
}

}  // namespace hoist::python
