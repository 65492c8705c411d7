// hoist.Sharded: one tensor in pieces on several devices.
#include "module.hpp"

HOIST_RECORD(ShardOptions, "ShardOptions", by, dimension, by_capacity, weights);
HOIST_RECORD(ShardPlan, "ShardPlan", shape, by, dimension, runs, reason);

namespace hoist::python {

template <>
struct Special<ShardBy> {
  static ShardBy from(nb::handle value, std::string_view what) {
    const std::string name = text_from(value, what);
    for (const ShardBy by : {ShardBy::automatic, ShardBy::batch, ShardBy::feature,
                             ShardBy::pipeline, ShardBy::replicate}) {
      if (name == name_of(by)) return by;
    }
    refuse("by: \"" + printable(name) +
           "\" is not one of auto, batch, feature, pipeline, replicate");
  }
};

namespace {

struct PySharded {
  Kept runtime;
  Shared<Sharded<Tensor>> sharded;
};

PySharded split_array(const PyRuntime& self, nb::handle array, nb::handle places,
                      nb::kwargs keywords) {
  const PyTensor whole = PyTensor::from(array, "array", &self);
  const std::vector<Device> devices = devices_from(self, places);
  const auto how = take_options<ShardOptions>(keywords);
  Ordering ordering(self, keywords);
  ordering.follow(self, whole.where);
  return {self.kept(), share(self.call([&](const Runtime& runtime) {
            return runtime.split(*whole.view, devices, how, ordering.options);
          }))};
}

PyOperation gather_pieces(const PyRuntime& self, const PySharded& pieces, nb::handle target,
                          const nb::kwargs& keywords) {
  const PyTensor whole = PyTensor::from(target, "target", &self);
  if (whole.is_read_only()) refuse("target: it is read-only");
  Ordering ordering(self, keywords);
  ordering.follow(self, whole.where);
  return start(self, [&](const Runtime& runtime) {
    return runtime.gather(*pieces.sharded, *whole.view, ordering.options);
  });
}

}  // namespace

void bind_shards(nb::module_& module, RuntimeClass& runtime) {
  using namespace nb::literals;

  nb::class_<PySharded>(module, "Sharded")
      .def_prop_ro("plan", [](const PySharded& self) { return to_python(self.sharded->plan); })
      .def_prop_ro("ready",
                   [](const PySharded& self) {
                     return PyOperation{self.runtime, share(self.sharded->ready)};
                   })
      .def_prop_ro("pieces", [](const PySharded& self) {
        nb::list all;
        for (std::size_t i = 0; i < self.sharded->pieces.size(); ++i) {
          const PyDevice device{self.runtime, share(self.sharded->devices[i])};
          all.append(PyTensor::of(self.sharded->pieces[i], {device}));
        }
        return all;
      });

  runtime.def("split", split_array, "array"_a, "devices"_a, "options"_a)
      .def("gather", gather_pieces, "sharded"_a, "target"_a, "ordering"_a);
}

}  // namespace hoist::python
