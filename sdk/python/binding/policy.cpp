// hoist.Policy, and the methods of Runtime and Device that it needs.
#include <functional>

#include "module.hpp"

HOIST_RECORD(DeviceProfile, "DeviceProfile", backend, name, architecture, free_bytes, dtypes,
             shares_host_memory, mode);
HOIST_RECORD(ModelProfile, "ModelProfile", role, parameters, bytes, tolerates, requested);
HOIST_RECORD(DTypeChoice, "DTypeChoice", weight_dtype, compute_dtype, decoder_dtype,
             text_encoder_dtype, fp8_compute, tf32, tensor_cores, tune_convolutions, reasons);
HOIST_RECORD(PlacementChoice, "PlacementChoice", runs_on, rests_on, first_loaded_to,
             results_rest_on, reasons);
HOIST_RECORD(AttentionChoice, "AttentionChoice", kernels, framework_order, reasons);
HOIST_RECORD(ExecutionRequest, "ExecutionRequest", backend, requested_backend, family, autocast,
             native_fp16, compile, framework_version, autocast_available, in_framework);
HOIST_RECORD(ExecutionChoice, "ExecutionChoice", precision, compiled, graph_capture, warnings,
             reasons);
HOIST_RECORD(Verified, "Verified", families, backends, precisions, compile);
HOIST_RECORD(MemoryRequest, "MemoryRequest", ram_bytes, working_memory, budget, system);
HOIST_RECORD(MemoryChoice, "MemoryChoice", budget_bytes, driver_reserve_bytes, working_memory_bytes,
             pinned_bytes, most_resident_bytes, transfer_streams, free_figure_lifetime, reasons);

namespace hoist::python {

template <>
struct Special<Mode> {
  static Mode from(nb::handle value, std::string_view what) {
    return parse_mode(text_from(value, what));
  }
};

template <>
struct Special<Precision> {
  static Precision from(nb::handle value, std::string_view what) {
    return parse_precision(text_from(value, what));
  }
};

namespace {

DeviceProfile profile_from(nb::handle device) {
  if (!nb::isinstance<PyDevice>(device)) return from_python<DeviceProfile>(device, "device");
  return nb::cast<const PyDevice&>(device).call(std::mem_fn(&Device::profile));
}

/// A method that changes the policy and returns it.
template <class Argument, class Change>
auto changing(const char* what, Change change) {
  return [what, change](nb::pointer_and_handle<Policy> self, nb::handle value) {
    (self.p->*change)(from_python<Argument>(value, what));
    return nb::borrow(self.h);
  };
}

}  // namespace

void bind_policy(nb::module_& module, RuntimeClass& runtime, nb::class_<PyDevice>& device) {
  using namespace nb::literals;

  nb::class_<Policy>(module, "Policy")
      .def(
          "__init__",
          [](Policy* self, nb::handle config) {
            new (self) Policy(config.is_none()
                                  ? Policy()
                                  : Policy(unwrap<Config>(config, "config", "a hoist.Config")));
          },
          optional_arg("config"))
      .def("read_file", changing<std::filesystem::path>("file", &Policy::read_file), "file"_a)
      .def("read_text", changing<std::string>("toml", &Policy::read_text), "toml"_a)
      .def("add", changing<Verified>("verified", &Policy::add), "verified"_a)
      .def("force", changing<std::optional<DType>>("dtype", &Policy::force), "dtype"_a.none())
      .def(
          "dtypes",
          [](const Policy& self, nb::handle on, nb::handle model) {
            const DeviceProfile profile = profile_from(on);
            return to_python(self.dtypes(profile, from_python<ModelProfile>(model, "model")));
          },
          "device"_a, "model"_a)
      .def(
          "placement",
          [](const Policy& self, nb::handle on, nb::handle model, nb::handle free) {
            const DeviceProfile profile = profile_from(on);
            return to_python(self.placement(profile, from_python<ModelProfile>(model, "model"),
                                            size_from(free, "host_free_bytes")));
          },
          "device"_a, "model"_a, "host_free_bytes"_a)
      .def(
          "attention",
          [](const Policy& self, nb::handle on, nb::handle installed, nb::handle role) {
            const DeviceProfile profile = profile_from(on);
            return to_python(self.attention(profile,
                                            from_python<InstalledKernels>(installed, "installed"),
                                            from_python<Role>(role, "role")));
          },
          "device"_a, "installed"_a, "role"_a = "main")
      .def(
          "execution",
          [](const Policy& self, nb::handle request) {
            return to_python(self.execution(from_python<ExecutionRequest>(request, "request")));
          },
          "request"_a)
      .def(
          "memory",
          [](const Policy& self, nb::handle on, nb::handle request) {
            const DeviceProfile profile = profile_from(on);
            return to_python(self.memory(profile, from_python<MemoryRequest>(request, "request")));
          },
          "device"_a, "request"_a);

  runtime.def("policy",
              [](const PyRuntime& self) { return self.call(std::mem_fn(&Runtime::policy)); });
  device.def("profile", [](nb::handle self) { return to_python(profile_from(self)); });
}

}  // namespace hoist::python
