// A checkpoint that has only a part of some of another's tensors.
#pragma once

#include <map>

#include "hoist/checkpoint.hpp"
#include "hoist/layout.hpp"

namespace hoist::checkpoint {

struct TensorSlice {
  PartSlice stored;
  Shape decoded{};  ///< of a quantized weight
};

/// By the whole's own tensors, and of tied ones by the original.
using Slices = std::map<const TensorInfo*, TensorSlice>;

/// Reads nothing, and shares the files or the memory. Names, ties and markings stay as they are.
Checkpoint sliced(const Checkpoint& whole, const Slices& slices);

}  // namespace hoist::checkpoint
