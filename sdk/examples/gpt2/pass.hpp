// GPT-2 as a list of steps, each a kernel and the group of tensors that it reads.
#pragma once

#include <hoist/checkpoint.hpp>
#include <hoist/model.hpp>

#include <functional>
#include <string>
#include <vector>

#include "sequence.hpp"

namespace gpt2 {

/// The addresses of a group's tensors, in the group's order.
using Weights = std::vector<const float*>;

struct Step {
  hoist::Group group;
  std::function<void(Sequence&, const Weights&)> kernel;
  double work = 0;  ///< in products of two rows as wide as the model
};

/// What adds one token to a sequence. A step needs one group, so the largest group is budget
/// enough.
struct Pass {
  std::vector<Step> steps;

  /// Each group once. Tensors in no group, such as stored attention masks, are never loaded.
  [[nodiscard]] std::vector<hoist::Group> groups() const;
  /// The group of each step: a tied token embedding comes both first and last.
  [[nodiscard]] std::vector<std::string> order() const;
  [[nodiscard]] std::vector<double> work() const;
};

/// Refuses a checkpoint that lacks a tensor of the architecture, or has it in another shape.
Pass describe_pass(const Architecture& model, const hoist::Checkpoint& checkpoint);

}  // namespace gpt2
