// hoist.Model, and the methods of Runtime that load and plan one.
#include <functional>

#include "module.hpp"
#include "progress.hpp"
#include "request.hpp"

HOIST_RECORD(ModelOptions, "ModelOptions", name, host_memory, dtype, groups, order, compute_time,
             prefetch, priority, stays, full, shapes, patches, role, dtypes, auto_dtype, tolerates,
             on_progress);
HOIST_RECORD(ModelChoice, "ModelChoice", device, dtype, compute_dtype, rests_on, first_loaded_to,
             reasons);
HOIST_RECORD(PrepareOptions, "PrepareOptions", working_memory, full, on_progress);

namespace hoist::python {

template <>
struct Special<std::vector<Group>> {
  static std::vector<Group> from(nb::handle value, std::string_view what) {
    std::vector<Group> groups;
    for (const nb::handle item : items_from(value, what)) {
      groups.push_back(
          {text_from(item[0], what), from_python<std::vector<std::string>>(item[1], what)});
    }
    return groups;
  }
};

namespace {

Request whole_request(const PyRuntime& runtime, nb::handle source, nb::handle device,
                      nb::dict keywords) {
  Request request(runtime, source, device, keywords);
  require_no_more(keywords);
  return request;
}

Device placed(const Runtime& runtime, const Request& request) {
  return request.device ? *request.device : runtime.device_for(request.options.role);
}

PyModel load_model(const PyRuntime& self, nb::handle source, nb::handle device,
                   const nb::kwargs& keywords) {
  const Request request = whole_request(self, source, device, keywords);
  return PyModel::of(self, self.call([&](const Runtime& runtime) {
    return request.device ? runtime.load(request.checkpoint, *request.device, request.options)
                          : runtime.load(request.checkpoint, request.options);
  }));
}

PyModel load_named(const PyRuntime& self, nb::handle model, nb::kwargs keywords) {
  const std::string name = text_from(model, "model");
  auto options = take_options<ModelOptions>(keywords);
  options.memory = from_python<std::optional<std::uint64_t>>(take(keywords, "memory"), "memory");
  require_no_more(keywords);
  return PyModel::of(
      self, self.call([&](const Runtime& runtime) { return runtime.load(name, options); }));
}

PyOperation prepare_models(const PyRuntime& self, nb::handle models, nb::kwargs keywords) {
  const auto options = take_options<PrepareOptions>(keywords);
  require_no_more(keywords);
  std::vector<Shared<Model>> kept;
  for (const nb::handle one : elements_from(models, "models")) {
    kept.push_back(unwrap<PyModel>(one, "models", "a hoist.Model").open());
  }
  return start(self, [&](const Runtime& runtime) {
    std::vector<Model> all;
    all.reserve(kept.size());
    for (const Shared<Model>& model : kept) all.push_back(*model);
    return runtime.prepare(all, options);
  });
}

void bind_model(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<PyModel> type(module, "Model", nb::is_weak_referenceable());
  def_closing(type, "close", [](PyModel& self) { self.model.reset(); });
  type.def_prop_ro("groups", [](const PyModel& self) { return to_python(self.open()->groups()); })
      .def_prop_ro("device", [](const PyModel& self) { return self.stream.device; })
      .def_prop_ro("choice", [](const PyModel& self) { return to_python(self.open()->choice()); })
      .def_prop_ro("unmatched_keys",
                   [](const PyModel& self) { return to_python(self.open()->unmatched_keys()); })
      .def(
          "with_patches",
          [](const PyModel& self, nb::handle patches) {
            const auto all = from_python<std::vector<Patch>>(patches, "patches");
            return PyModel{
                self.stream,
                share(self.call([&](const Model& model) { return model.with_patches(all); }))};
          },
          "patches"_a)
      .def("plan",
           [](const PyModel& self) { return to_python(self.call(std::mem_fn(&Model::plan))); })
      .def("stats",
           [](const PyModel& self) { return to_python(self.call(std::mem_fn(&Model::stats))); })
      .def(
          "set_priority",
          [](const PyModel& self, nb::handle value) {
            const auto priority = from_python<std::uint8_t>(value, "priority");
            self.call([&](const Model& model) { model.set_priority(priority); });
          },
          "priority"_a)
      .def(
          "set_stays",
          [](const PyModel& self, bool stays) {
            self.call([&](const Model& model) { model.set_stays(stays); });
          },
          "stays"_a)
      .def("unload", [](const PyModel& self) { self.call(std::mem_fn(&Model::unload)); });
  bind_leases(module, type);
}

}  // namespace

Request::Request(const PyRuntime& runtime, nb::handle source, nb::handle place, nb::dict& keywords)
    : checkpoint(checkpoint_from(source, "checkpoint")),
      options(take_options<ModelOptions>(keywords)) {
  if (!place.is_none()) device = *PyDevice::from(runtime, place).device;
  if (const nb::object memory = take(keywords, "memory"); !memory.is_none()) {
    const Device there = runtime.call([&](const Runtime& open) { return placed(open, *this); });
    options.memory = size_from(memory, "memory", there.info().total_bytes);
  }
}

PyModel PyModel::of(const PyRuntime& runtime, Model loaded) {
  Shared<Model> model = share(std::move(loaded));
  return {PyDevice{runtime.kept(), share(model->device())}.stream(), std::move(model)};
}

Shared<Model> PyModel::open() const {
  if (!model) refuse("the model is closed");
  return model;
}

void bind_models(nb::module_& module, RuntimeClass& runtime) {
  using namespace nb::literals;

  bind_model(module);
  runtime.def("load", load_model, "checkpoint"_a, optional_arg("device"), "options"_a)
      .def(
          "plan",
          [](const PyRuntime& self, nb::handle source, nb::handle device,
             const nb::kwargs& keywords) {
            const Request request = whole_request(self, source, device, keywords);
            return to_python(self.call([&](const Runtime& open) {
              return open.plan(request.checkpoint, placed(open, request), request.options);
            }));
          },
          "checkpoint"_a, optional_arg("device"), "options"_a)
      .def(
          "free_streaming_budget",
          [](const PyRuntime& self, nb::handle source, nb::handle device,
             const nb::kwargs& keywords) {
            const Request request = whole_request(self, source, device, keywords);
            return self.call([&](const Runtime& open) {
              return open.free_streaming_budget(request.checkpoint, placed(open, request),
                                                request.options);
            });
          },
          "checkpoint"_a, optional_arg("device"), "options"_a)
      .def(
          "choose",
          [](const PyRuntime& self, nb::handle source, nb::handle device,
             const nb::kwargs& keywords) {
            const Request request = whole_request(self, source, device, keywords);
            return to_python(self.call([&](const Runtime& open) {
              return open.choose(request.checkpoint, request.device, request.options);
            }));
          },
          "checkpoint"_a, optional_arg("device"), "options"_a)
      .def("load_named", load_named, "model"_a, "options"_a)
      .def("model_names",
           [](const PyRuntime& self) {
             return to_python(self.call(std::mem_fn(&Runtime::model_names)));
           })
      .def("prepare", prepare_models, "models"_a, "options"_a)
      .def(
          "models",
          [](const PyRuntime& self) { return to_python(self.call(std::mem_fn(&Runtime::models))); })
      .def("unload_all",
           [](const PyRuntime& self) { self.call(std::mem_fn(&Runtime::unload_all)); });
}

}  // namespace hoist::python
