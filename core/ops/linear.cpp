// output = input × weightᵀ + bias on the host, with the weight decoded a tile at a time.
#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "hoist/dispatch.hpp"
#include "hoist/low_rank.hpp"
#include "ops/operands.hpp"
#include "ops/weight_tiles.hpp"
#include "tensor/kernels.hpp"
#include "tensor/parallel.hpp"

namespace hoist {
namespace {

using std::uint64_t;

/// Elements of the weight that are decoded at a time. As f32 they fit the second-level cache.
constexpr uint64_t tile_elements = 1 << 16;
/// Rows of the input that are multiplied together.
constexpr uint64_t panel_rows = 64;

/// sums[m, n] += input[m, k] × weight[n, k]ᵀ
struct Product {
  uint64_t m, n, k;
  const float* input;
  const Operand& weight;
  float* sums;
  CodingOptions options;

  /// Calls `work(values, first_row, rows)` for each tile of the weight, on several threads.
  void for_each_tile(const auto& work) const {
    const uint64_t height = std::min(std::max<uint64_t>(tile_elements / k / 6, 1) * 6, n);
    const auto some_tiles = [&](uint64_t begin, uint64_t end) {
      ops::WeightTiles tiles(weight, height * k, options.simd);
      for (uint64_t row = begin * height; row < std::min(end * height, n); row += height) {
        const uint64_t rows = std::min(height, n - row);
        work(tiles.read(row * k, rows * k), row, rows);
      }
    };
    tensor::in_parallel((n + height - 1) / height, height * k * (1 + m / 16), options.threads,
                        some_tiles);
  }

  /// For one row of input, which would leave most lanes of a panel idle.
  void by_dots() const {
    const tensor::DotKernel dot = tensor::kernels_for(options.simd).dot;
    for_each_tile([&](const float* tile, uint64_t first, uint64_t rows) {
      for (uint64_t row = 0; row < rows; ++row) {
        sums[first + row] += dot(input, tile + row * k, k);
      }
    });
  }

  /// Works out the transpose, tile × panel, so that the weight is read as it lies.
  void by_panels() const {
    std::vector<float> panels(m * k);
    for (uint64_t top = 0; top < m; top += panel_rows) {
      const uint64_t width = std::min(panel_rows, m - top);
      for (uint64_t j = 0; j < k; ++j) {
        for (uint64_t i = 0; i < width; ++i) {
          panels[top * k + j * width + i] = input[(top + i) * k + j];
        }
      }
    }
    for_each_tile([&](const float* tile, uint64_t first, uint64_t rows) {
      std::vector<float> block;
      for (uint64_t top = 0; top < m; top += panel_rows) {
        const uint64_t width = std::min(panel_rows, m - top);
        block.assign(rows * width, 0);
        add_low_rank({tile, &panels[top * k], width, k}, 0, block, options.simd);
        for (uint64_t i = 0; i < width; ++i) {
          for (uint64_t row = 0; row < rows; ++row) {
            sums[(top + i) * n + first + row] += block[row * width + i];
          }
        }
      }
    });
  }

  /// For a weight that lies as [k, n]. Each tile adds to every sum, so threads share out the input.
  void by_transposed_tiles() const {
    const uint64_t depth = std::min(std::max<uint64_t>(tile_elements / n, 16), k);
    const auto some_panels = [&](uint64_t begin, uint64_t end) {
      const uint64_t top = begin * panel_rows;
      const uint64_t rows = std::min(end * panel_rows, m) - top;
      ops::WeightTiles tiles(weight, depth * n, options.simd);
      std::vector<float> left(rows * depth);
      for (uint64_t first = 0; first < k; first += depth) {
        const uint64_t count = std::min(depth, k - first);
        for (uint64_t i = 0; i < rows; ++i) {
          std::copy_n(input + (top + i) * k + first, count, &left[i * count]);
        }
        add_low_rank({left.data(), tiles.read(first * n, count * n), n, count}, 0,
                     {sums + top * n, rows * n}, options.simd);
      }
    };
    tensor::in_parallel((m + panel_rows - 1) / panel_rows, k * n, options.threads, some_panels);
  }
};

/// The operands of a call, checked.
class Linear {
 public:
  Linear(const Call& call, const CodingOptions& options)
      : output_(ops::borrow(call.output, *Access::stream(call.stream))), options_(options) {
    const auto keep = [&](const auto& tensor) {
      inputs_.emplace_back(ops::borrow(tensor, *Access::stream(call.stream)));
    };
    for (const Operand& operand : call.inputs) std::visit(keep, operand);
    std::visit(
        [&](const auto& weight) {
          weight_shape_ = weight.shape();
          is_transposed_ = weight.is_transposed();
        },
        inputs_[1]);
    Shape shape = input().shape();
    if (weight_shape_.size() != 2 || shape.empty() || shape.back() != weight_shape_[1]) {
      fail(ErrorCode::invalid_argument,
           "linear: an input of [..., K] needs a weight of [N, K], but they are {} and {}",
           ops::describe(input()), ops::describe(inputs_[1]));
    }
    shape.back() = weight_shape_[0];
    check("the input", input(), input().shape());
    check("the output", output_, shape);
    if (bias() != nullptr) check("the bias", *bias(), {shape.back()});
    if (const auto* plain = std::get_if<Tensor>(&inputs_[1])) check_dtype("the weight", *plain);
  }

  void operator()() const {
    if (output_.bytes() == 0) return;
    const uint64_t n = weight_shape_[0];
    const uint64_t k = weight_shape_[1];
    const uint64_t m = elements_of(output_.shape()) / n;
    const std::vector<float> values = widened(input());
    std::vector<float> sums(m * n);
    if (bias() != nullptr) {
      const std::vector<float> row = widened(*bias());
      for (uint64_t i = 0; i < m; ++i) std::ranges::copy(row, &sums[i * n]);
    }
    if (k > 0) multiply({m, n, k, values.data(), inputs_[1], sums.data(), options_});
    cast(sums.data(), DType::f32, ops::address_of(output_).data(), output_.dtype(), sums.size(),
         {.threads = options_.threads, .simd = options_.simd});
  }

 private:
  [[nodiscard]] const Tensor& input() const { return std::get<Tensor>(inputs_[0]); }
  [[nodiscard]] const Tensor* bias() const {
    return inputs_.size() > 2 ? &std::get<Tensor>(inputs_[2]) : nullptr;
  }

  static void check_dtype(std::string_view name, const Tensor& tensor) {
    if (!is_castable(tensor.dtype())) {
      fail(ErrorCode::unsupported, "linear: {} is {}, not f32, f16, bf16 or fp8", name,
           name_of(tensor.dtype()));
    }
  }

  static void check(std::string_view name, const Tensor& tensor, const Shape& shape) {
    check_dtype(name, tensor);
    if (tensor.shape() != shape || tensor.is_transposed()) {
      fail(ErrorCode::invalid_argument, "linear: {} is {}, but must be {} and row-major", name,
           ops::describe(tensor), format_shape(shape));
    }
  }

  [[nodiscard]] std::vector<float> widened(const Tensor& tensor) const {
    std::vector<float> values(elements_of(tensor.shape()));
    cast(ops::address_of(tensor).data(), tensor.dtype(), values.data(), DType::f32, values.size(),
         {.threads = options_.threads, .simd = options_.simd});
    return values;
  }

  void multiply(const Product& product) const {
    if (is_transposed_) return product.by_transposed_tiles();
    if (product.m == 1) return product.by_dots();
    product.by_panels();
  }

  std::vector<Operand> inputs_;
  Tensor output_;
  CodingOptions options_;
  Shape weight_shape_;
  bool is_transposed_ = false;
};

}  // namespace

Handler host_linear(const CodingOptions& options) {
  return [options](const Call& call) {
    const std::vector<Operand>& inputs = call.inputs;
    if (inputs.size() != 2 && inputs.size() != 3) {
      fail(ErrorCode::invalid_argument,
           "linear takes an input, a weight and perhaps a bias, not {} tensors", inputs.size());
    }
    const auto is_packed = [&](std::size_t i) {
      return i < inputs.size() && std::holds_alternative<QuantizedTensor>(inputs[i]);
    };
    if (is_packed(0) || is_packed(2)) return false;
    call.stream.run(Linear(call, options));
    return true;
  };
}

}  // namespace hoist
