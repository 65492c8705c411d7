#pragma once

#include <hoist/hoist.hpp>

#include "pass.hpp"
#include "sequence.hpp"

namespace gpt2 {

/// Repeats the pass until the sequence is complete, and returns the plan that Hoist followed.
/// `pass` and `sequence` must outlive the runtime, because an error may leave kernels queued.
hoist::Plan generate(const hoist::Runtime& runtime, const hoist::Device& device,
                     const hoist::Checkpoint& checkpoint, const Pass& pass, Sequence& sequence);

}  // namespace gpt2
