// hoist.SplitModel: one model on several devices.
#include <algorithm>
#include <functional>

#include "module.hpp"
#include "request.hpp"

HOIST_RECORD(SplitOptions, "SplitOptions", split, micro_batches, activation_bytes, compute_times,
             work, cut, output_dimensions);
HOIST_RECORD(StagePlan, "StagePlan", device, steps, bytes, streamed_bytes, compute, streaming,
             handover, time);
HOIST_RECORD(SplitPlan, "SplitPlan", split, reason, model_bytes, order, stages, plans, predicted,
             bound);

namespace hoist::python {

template <>
struct Special<Split> {
  static Split from(nb::handle value, std::string_view what) {
    return parse_split(text_from(value, what));
  }
};

namespace {

struct PySplitModel {
  Kept runtime;
  Shared<SplitModel> model;  ///< null once it is closed

  [[nodiscard]] Shared<SplitModel> open() const {
    if (!model) refuse("the model is closed");
    return model;
  }
  template <class Function>
  [[nodiscard]] auto call(const Function& function) const {
    const Shared<SplitModel> kept = open();
    return PyRuntime::of(runtime).call([&](const Runtime&) { return function(*kept); });
  }
};

/// Calls `method`, which is Runtime::load_split or its like, with Python's arguments.
template <class Method>
auto spread(const PyRuntime& self, nb::handle source, nb::handle places, nb::dict keywords,
            Method method) {
  const Request request(self, source, nb::none(), keywords);
  const auto split = take_options<SplitOptions>(keywords);
  require_no_more(keywords);
  const std::vector<Device> devices = devices_from(self, places);
  return self.call([&](const Runtime& runtime) {
    return method(runtime, request.checkpoint, devices, request.options, split);
  });
}

nb::object stage_to_python(const PyRuntime& runtime, const Stage& stage) {
  nb::dict fields;
  fields["index"] = stage.index;
  fields["model"] = PyModel::of(runtime, stage.model);
  fields["steps"] = to_python(stage.steps);
  fields["order"] = to_python(stage.order);
  return make_record("Stage", fields);
}

PyTensor bytes_on(const Buffer& buffer, Whereabouts where) {
  return {share(TensorView(buffer, DType::u8, {buffer.bytes()})), std::move(where)};
}

nb::object turn_to_python(const PyRuntime& runtime, const Turn& turn) {
  const PyStream stream = PyDevice{runtime.kept(), share(turn.stage.model.device())}.stream();
  nb::dict fields;
  fields["micro_batch"] = turn.micro_batch;
  fields["stage"] = stage_to_python(runtime, turn.stage);
  fields["stream"] = PyStream(stream);
  fields["input"] = bytes_on(turn.input, Whereabouts::in(stream));
  fields["output"] = bytes_on(turn.output, Whereabouts::in(stream));
  return make_record("Turn", fields);
}

/// One array for each micro-batch, or for each stage.
struct DenseArrays {
  DenseArrays(const PyRuntime& runtime, nb::handle arrays, const char* what) {
    if (arrays.is_none()) return;
    for (const nb::handle array : elements_from(arrays, what)) {
      const PyTensor& tensor = tensors.emplace_back(PyTensor::from(array, what, &runtime));
      if (!tensor.is_dense()) refuse(std::string(what) + ": each must be dense and row-major");
    }
  }

  void await_ready() const {
    for (const PyTensor& tensor : tensors) tensor.where.await_ready();
  }
  [[nodiscard]] TensorView twin_in(const Buffer& buffer, std::size_t batch) const {
    return {buffer, tensors[batch].view->dtype(), tensors[batch].view->shape()};
  }

  std::vector<PyTensor> tensors;
};

void run_batches(const PySplitModel& self, nb::handle function, nb::handle sources,
                 nb::handle targets, nb::handle count) {
  const PyRuntime& owner = PyRuntime::of(self.runtime);
  const DenseArrays inputs(owner, sources, "inputs");
  const DenseArrays outputs(owner, targets, "outputs");
  if (std::ranges::any_of(outputs.tensors, &PyTensor::is_read_only))
    refuse("outputs: one is read-only");
  RunOptions options;
  options.micro_batches =
      from_python<std::optional<unsigned>>(count, "micro_batches")
          .value_or(std::max({inputs.tensors.size(), outputs.tensors.size(), std::size_t{1}}));
  if ((!sources.is_none() && inputs.tensors.size() != options.micro_batches) ||
      (!targets.is_none() && outputs.tensors.size() != options.micro_batches)) {
    refuse("inputs and outputs need one array for each of the " +
           std::to_string(options.micro_batches) + " micro-batches");
  }

  inputs.await_ready();
  outputs.await_ready();

  const auto issue = [&owner, call = Callback(function, "issue")](const Turn& turn) {
    with_gil([&] { call(nb::make_tuple(turn_to_python(owner, turn))); });
  };
  const Shared<SplitModel> model = self.open();
  owner.call([&](const Runtime& runtime) {
    // Both are called on this thread, which is where Ctrl-C arrives.
    options.feed = [&](std::size_t batch, const Buffer& buffer) {
      with_gil(heed_signals);
      if (inputs.tensors.empty()) return runtime.barrier({});
      return runtime.copy(*inputs.tensors[batch].view, inputs.twin_in(buffer, batch));
    };
    options.drain = [&](std::size_t batch, const Buffer& buffer) {
      with_gil(heed_signals);
      if (outputs.tensors.empty()) return runtime.barrier({});
      return runtime.copy(outputs.twin_in(buffer, batch), *outputs.tensors[batch].view);
    };
    model->run(issue, options);
  });
}

PyOperation gather_features(const PySplitModel& self, nb::handle results, nb::handle wholes) {
  const PyRuntime& owner = PyRuntime::of(self.runtime);
  const DenseArrays sources(owner, results, "results");
  const DenseArrays targets(owner, wholes, "wholes");
  const auto from = share(std::vector<Tensor>());
  const auto to = share(std::vector<TensorView>());
  for (const PyTensor& result : sources.tensors) {
    if (!result.where.device) refuse("results: each must lie on its stage's device");
    from->emplace_back(result.view->dtype(), result.view->shape(), result.view->buffer());
  }
  for (const PyTensor& whole : targets.tensors) {
    if (whole.is_read_only()) refuse("wholes: one is read-only");
    // Unlike a view, a result cannot own the array that it lies in.
    to->push_back(whole.view->owning(std::make_shared<DenseArrays>(sources)));
  }
  return {self.runtime,
          share(self.call([&](const SplitModel& model) { return model.gather(*from, *to); }))};
}

}  // namespace

void bind_split_models(nb::module_& module, RuntimeClass& runtime) {
  using namespace nb::literals;

  nb::class_<PySplitModel> type(module, "SplitModel");
  def_closing(type, "close", [](PySplitModel& self) { self.model.reset(); });
  type.def_prop_ro("stages",
                   [](const PySplitModel& self) {
                     const Shared<SplitModel> model = self.open();
                     nb::list all;
                     for (const Stage& stage : model->stages())
                       all.append(stage_to_python(PyRuntime::of(self.runtime), stage));
                     return all;
                   })
      .def("plan",
           [](const PySplitModel& self) {
             return to_python(self.call(std::mem_fn(&SplitModel::plan)));
           })
      .def("run", run_batches, "issue"_a, optional_arg("inputs"), optional_arg("outputs"),
           optional_arg("micro_batches"))
      .def(
          "features_of",
          [](const PySplitModel& self, nb::handle tensor) {
            return to_python(self.open()->features_of(text_from(tensor, "tensor")));
          },
          "tensor"_a)
      .def("gather", gather_features, "results"_a, "wholes"_a);

  runtime
      .def(
          "load_split",
          [](const PyRuntime& self, nb::handle source, nb::handle devices,
             const nb::kwargs& keywords) {
            const auto load = [](const Runtime& open, const auto&... arguments) {
              return open.load_split(arguments...);
            };
            return PySplitModel{self.kept(), share(spread(self, source, devices, keywords, load))};
          },
          "checkpoint"_a, "devices"_a = nb::tuple(), "options"_a)
      .def(
          "plan_split",
          [](const PyRuntime& self, nb::handle source, nb::handle devices,
             const nb::kwargs& keywords) {
            return to_python(
                spread(self, source, devices, keywords, std::mem_fn(&Runtime::plan_split)));
          },
          "checkpoint"_a, "devices"_a = nb::tuple(), "options"_a);
}

}  // namespace hoist::python
