// A tensor to be split or gathered into, plain or quantized, as views of its parts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "hoist/shard.hpp"
#include "hoist/tensor.hpp"
#include "hoist/view.hpp"

namespace hoist::shard {

/// What one piece holds of one part of the whole.
struct Window {
  PartInfo part;    ///< as the piece stores it
  TensorView view;  ///< into the whole: its elements, or rows of their bytes
  bool is_shared;   ///< every piece has the same

  /// The piece's own memory, in the shape of `view`.
  [[nodiscard]] TensorView in(const Tensor& piece) const {
    return piece.view().viewed_as(view.dtype(), view.shape());
  }
};

class Whole {
 public:
  struct Part {
    std::string name;
    TensorView view;

    [[nodiscard]] PartInfo info() const {
      return {name, view.dtype(), view.shape(), bytes_of(view.dtype(), view.shape())};
    }
  };

  explicit Whole(const TensorView& plain);
  explicit Whole(const QuantizedTensor& packed);
  /// A quantized weight with its companions.
  Whole(const Checkpoint& checkpoint, std::string_view weight, const LayoutRegistry& layouts);

  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  /// The data comes first.
  [[nodiscard]] const std::vector<Part>& parts() const noexcept { return parts_; }
  /// Empty for a plain tensor.
  [[nodiscard]] std::vector<PartInfo> stored() const;
  /// For plan_shards.
  [[nodiscard]] std::vector<std::uint64_t> blocks() const;
  [[nodiscard]] Window window(const Part& part, const ShardPlan& plan, std::size_t piece) const;

  /// Makes a piece of parts that have the forms of its windows.
  [[nodiscard]] QuantizedTensor assemble(Shape shape, NamedTensors parts) const;

 private:
  [[nodiscard]] std::size_t as_stored(std::size_t dimension) const noexcept {
    return form_.is_transposed ? 1 - dimension : dimension;
  }

  Shape shape_;
  std::vector<Part> parts_;
  std::shared_ptr<const Layout> layout_;  // null for a plain tensor, which has no `form_`
  QuantizedForm form_;
};

}  // namespace hoist::shard
