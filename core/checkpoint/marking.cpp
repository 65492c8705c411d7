#include "checkpoint/marking.hpp"

#include "checkpoint/catalog.hpp"

namespace hoist::checkpoint {

Markings read_markings(const Catalog& catalog, std::vector<std::string>& /*warnings*/) {
  Markings markings;
  for (const TensorInfo& tensor : catalog.tensors()) {
    if (!is_block_type(tensor.dtype)) continue;
    markings.weights[&tensor].quantization = {std::string(name_of(tensor.dtype)), tensor.shape};
  }
  return markings;
}

}  // namespace hoist::checkpoint
