// All that an application does to run a model in less memory than it takes. Start reading here.
#include "generate.hpp"

namespace gpt2 {

hoist::Plan generate(const hoist::Runtime& runtime, const hoist::Device& device,
                     const hoist::Checkpoint& checkpoint, const Pass& pass, Sequence& sequence) {
  // Say which tensors are used together, and in what order. Hoist decides which groups stay within
  // the device's budget, and brings the others in ahead of their turn.
  const hoist::Model model =
      runtime.load(checkpoint, device,
                   {.dtype = hoist::DType::f32, .groups = pass.groups(), .order = pass.order()});
  const hoist::Stream stream = device.stream();

  while (!sequence.is_complete()) {
    for (const Step& step : pass.steps) {
      // A lease makes the stream wait for the weights, and covers whatever is queued before it
      // ends. So this thread need not wait for the kernel, and runs ahead to the next group.
      const hoist::Lease lease = model.lease(step.group.name, stream);
      Weights weights;
      for (const std::string& name : step.group.tensors) {
        weights.push_back(lease[name].data<float>());
      }
      stream.run([&step, &sequence, weights] { step.kernel(sequence, weights); });
    }
    stream.synchronize();  // the last kernel has appended a token
  }
  return model.plan();
}

}  // namespace gpt2
