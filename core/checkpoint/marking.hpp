// Which tensors of a checkpoint are quantized, and how.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "hoist/checkpoint.hpp"

namespace hoist::checkpoint {

class Catalog;

struct MarkedWeight {
  Quantization quantization;
  std::string fault;  ///< why the weight cannot be used; empty if it can
};

struct Markings {
  std::unordered_map<const TensorInfo*, MarkedWeight> weights;
  std::unordered_map<const TensorInfo*, TensorRole> roles;  ///< of all that are no weights
};

Markings read_markings(const Catalog& catalog, std::vector<std::string>& warnings);

}  // namespace hoist::checkpoint
