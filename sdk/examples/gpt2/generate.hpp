#pragma once

#include <hoist/hoist.hpp>

#include <vector>

#include "pass.hpp"
#include "sequence.hpp"

namespace gpt2 {

hoist::ModelOptions model_options(const Pass& pass);

/// Queues the steps of one stage. Only `Sequence::hidden` passes from one stage to the next, in the
/// turn's buffers, and only the last stage appends a token.
void queue_stage(const hoist::Turn& turn, const Pass& pass, Sequence& sequence);

/// Repeats the pass until the sequence is complete, and returns the plan that Hoist followed.
hoist::SplitPlan generate(const hoist::Runtime& runtime, const std::vector<hoist::Device>& devices,
                          const hoist::Checkpoint& checkpoint, const Pass& pass,
                          Sequence& sequence);

}  // namespace gpt2
