// Which tensors of a checkpoint are quantized, and how.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "hoist/layout.hpp"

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

/// The data first, as Layout::validate takes them.
std::vector<PartInfo> stored_parts(const TensorInfo& weight, const Quantization& quantization);

/// Reads the markers among the tensors. Throws ErrorCode::bad_file for one that makes no sense.
Markings read_markings(const Catalog& catalog, std::vector<std::string>& warnings);

}  // namespace hoist::checkpoint
