// Arithmetic on row-major f32 matrices, one row for each token. Nothing here knows of Hoist.
#pragma once

#include <cstddef>
#include <vector>

namespace gpt2 {

struct Matrix {
  std::size_t columns = 0;
  std::vector<float> values{};

  [[nodiscard]] std::size_t rows() const { return values.size() / columns; }
  [[nodiscard]] float* row(std::size_t index) { return values.data() + index * columns; }
  [[nodiscard]] const float* row(std::size_t index) const {
    return values.data() + index * columns;
  }
};

/// The parameters of a linear layer or a normalisation.
struct Affine {
  const float* weight;
  const float* bias;
};

/// Adds as many values as `x` has.
void add(Matrix& x, const float* values);
void gelu(Matrix& x);
Matrix layer_norm(Matrix x, Affine parameters, float epsilon);
/// x · weight + bias, where the weight is [x.columns, outputs].
Matrix linear(const Matrix& x, Affine parameters, std::size_t outputs);

/// Causal self-attention. Each row of `qkv` holds a new token's query, key and value; `cache` holds
/// the keys and values of the tokens before, and takes the new ones.
Matrix attend(const Matrix& qkv, Matrix& cache, std::size_t heads);

/// Which of the table's rows has the largest dot product with the last row of `x`.
std::size_t best_match(const Matrix& x, const float* table, std::size_t rows);

}  // namespace gpt2
