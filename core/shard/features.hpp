// A model's matrices, cut by output feature.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "shard/survey.hpp"

namespace hoist::shard {

/// Which features of which tensors each device has.
class Features {
 public:
  /// Cuts every matrix of the model in proportion to `shares`, one for each device.
  Features(const Request& request, const residency::Blueprint& whole,
           std::span<const double> shares);

  /// Empty if every device has all of the tensor. Throws ErrorCode::not_found.
  [[nodiscard]] std::span<const Interval> of(std::string_view tensor) const;
  /// What one device loads. Its options lose the shapes that this has taken in.
  [[nodiscard]] Checkpoint shard(std::size_t device, ModelOptions& options) const;
  /// How many matrices stay whole because their layout cannot be cut there.
  [[nodiscard]] std::size_t uncuttable() const noexcept { return uncuttable_; }

 private:
  struct Division {
    Shape shape;  ///< logical
    std::shared_ptr<const Layout> layout;
    std::size_t dimension;
    std::vector<Interval> runs;
  };

  [[nodiscard]] const TensorInfo& original_named(std::string_view name) const;
  void divide(const residency::Asset& asset, std::size_t dimension, std::span<const double> shares);
  void follow_weight(const TensorInfo& bias);

  Checkpoint checkpoint_;
  std::map<const TensorInfo*, Division> divisions_;  // by the original
  std::size_t uncuttable_ = 0;
};

}  // namespace hoist::shard
