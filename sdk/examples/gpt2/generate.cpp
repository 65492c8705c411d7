// All that an application does to run a model in less memory than it takes, on one device or on
// several. Start reading here.
#include "generate.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace gpt2 {
namespace {

std::span<float> floats_in(const hoist::Buffer& buffer) {
  return {buffer.data<float>(), buffer.bytes() / sizeof(float)};
}

}  // namespace

// Say which tensors are used together, and in what order. Hoist decides which groups stay within a
// device's budget, and brings the others in ahead of their turn.
hoist::ModelOptions model_options(const Pass& pass) {
  return {.dtype = hoist::DType::f32, .groups = pass.groups(), .order = pass.order()};
}

void queue_stage(const hoist::Turn& turn, const Pass& pass, Sequence& sequence) {
  const auto [first, count] = turn.stage.steps;
  std::vector<float>& hidden = sequence.hidden.values;
  if (first > 0) {
    turn.stream.run(
        [&hidden, from = floats_in(turn.input)] { hidden.assign(from.begin(), from.end()); });
  }
  for (const Step& step : std::span(pass.steps).subspan(first, count)) {
    // A lease makes the stream wait for the weights, and covers whatever is queued before it ends.
    // So this thread need not wait for the kernel, and runs ahead to the next group.
    const hoist::Lease lease = turn.stage.model.lease(step.group.name, turn.stream);
    Weights weights;
    weights.reserve(step.group.tensors.size());
    for (const std::string& name : step.group.tensors) weights.push_back(lease[name].data<float>());
    turn.stream.run([&step, &sequence, weights] { step.kernel(sequence, weights); });
  }
  if (first + count < pass.steps.size()) {
    turn.stream.run([&hidden, to = floats_in(turn.output)] {
      std::ranges::copy(std::exchange(hidden, {}), to.begin());
    });
  }
}

hoist::SplitPlan generate(const hoist::Runtime& runtime, const std::vector<hoist::Device>& devices,
                          const hoist::Checkpoint& checkpoint, const Pass& pass,
                          Sequence& sequence) {
  // Each device gets a run of the steps, and Hoist carries one's output to the next one's input.
  const auto carried = [&] { return devices.size() > 1 ? sequence.hidden_bytes() : 0; };
  const hoist::SplitModel model = runtime.load_split(
      checkpoint, devices, model_options(pass),
      {.split = hoist::Split::pipeline, .activation_bytes = carried(), .work = pass.work()});

  while (!sequence.is_complete()) {
    model.run([&](const hoist::Turn& turn) { queue_stage(turn, pass, sequence); },
              {.activation_bytes = carried()});
  }
  return model.plan();
}

}  // namespace gpt2
