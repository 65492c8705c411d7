// hoist.Adapter and hoist.Patch.
#include "module.hpp"

namespace hoist::python {

template <>
struct Special<PatchTarget> {
  static PatchTarget from(nb::handle value, std::string_view what) {
    if (PyUnicode_Check(value.ptr())) return {text_from(value, what)};
    if (!PyTuple_Check(value.ptr()) || nb::len(value) != 3) {
      refuse_type(value, what, "a tensor's name, or (name, first row, rows)");
    }
    return {text_from(value[0], what), count_from(value[1], what, UINT64_MAX),
            count_from(value[2], what, UINT64_MAX)};
  }
};

namespace {

Adapter adapter_from(nb::handle source) {
  if (nb::isinstance<Adapter>(source)) return nb::cast<Adapter>(source);
  if (nb::isinstance<Checkpoint>(source)) {
    const auto checkpoint = nb::cast<Checkpoint>(source);
    return without_gil([&] { return Adapter(checkpoint); });
  }
  const std::filesystem::path path = path_from(source, "adapter");
  return without_gil([&] { return Adapter::open(path); });
}

}  // namespace

void bind_patches(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<Adapter>(module, "Adapter")
      .def(
          "__init__",
          [](Adapter* self, nb::handle source) { new (self) Adapter(adapter_from(source)); },
          "source"_a)
      .def_prop_ro("path", [](const Adapter& self) { return to_python(self.path()); })
      .def("keys", [](const Adapter& self) { return to_python(self.keys()); });

  nb::class_<Patch>(module, "Patch")
      .def(
          "__init__",
          [](Patch* self, nb::handle adapter, float strength, nb::handle key_map) {
            new (self)
                Patch{adapter_from(adapter), strength,
                      from_python<std::optional<KeyMap>>(key_map, "key_map").value_or(KeyMap())};
          },
          "adapter"_a, "strength"_a = 1.0F, optional_arg("key_map"))
      .def_prop_ro("adapter", [](const Patch& self) { return self.adapter; })
      .def_ro("strength", &Patch::strength);
}

}  // namespace hoist::python
