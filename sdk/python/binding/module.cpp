// hoist._core. Its stubs, in hoist/_core.pyi, hold the signatures and what they mean.
#include "module.hpp"

namespace nb = nanobind;

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): nanobind's signature
  using namespace hoist::python;

  // A daemon thread, or the child of a fork, may rightly leave objects behind.
  nb::set_leak_warnings(false);
  watch_forks();
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    const FatalInterrupt interrupt;
    if (!PyRuntime::close_all()) abandon_handles();
    leave_interpreter();
  }));

  module.attr("__version__") = HOIST_VERSION;
  bind_errors();
  RuntimeClass runtime = bind_runtime(module);
  bind_config(module, runtime);
  nb::class_<PyDevice> device = bind_devices(module);
  bind_tensors(module);
  bind_scheduler(module, runtime);
  bind_transfers(runtime);
  bind_layouts(module, runtime);
  bind_checkpoints(module);
  bind_patches(module);
  bind_models(module, runtime);
  bind_policy(module, runtime, device);
  bind_traces(module, runtime);
  bind_shards(module, runtime);
  bind_split_models(module, runtime);
}
