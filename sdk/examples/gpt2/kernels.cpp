#include "kernels.hpp"

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

namespace gpt2 {
namespace {

blasint blas(std::size_t size) { return static_cast<blasint>(size); }

void softmax(std::span<float> scores) {
  const float largest = *std::ranges::max_element(scores);
  float sum = 0;
  for (float& score : scores) {
    score = std::exp(score - largest);
    sum += score;
  }
  for (float& score : scores) score /= sum;
}

}  // namespace

void add(Matrix& x, const float* values) {
  cblas_saxpy(blas(x.values.size()), 1, values, 1, x.values.data(), 1);
}

void gelu(Matrix& x) {
  constexpr float sqrt_2_over_pi = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  for (float& v : x.values) {
    v = 0.5F * v * (1 + std::tanh(sqrt_2_over_pi * (v + 0.044715F * v * v * v)));
  }
}

Matrix layer_norm(Matrix x, Affine parameters, float epsilon) {
  const auto count = static_cast<double>(x.columns);
  for (std::size_t index = 0; index < x.rows(); ++index) {
    const std::span row(x.row(index), x.columns);
    const double mean = std::accumulate(row.begin(), row.end(), 0.0) / count;
    double squares = 0;
    for (const float v : row) squares += (v - mean) * (v - mean);
    const double scale = 1 / std::sqrt(squares / count + epsilon);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const auto normal = static_cast<float>((row[i] - mean) * scale);
      row[i] = normal * parameters.weight[i] + parameters.bias[i];
    }
  }
  return x;
}

Matrix linear(const Matrix& x, Affine parameters, std::size_t outputs) {
  Matrix y{outputs, std::vector<float>(x.rows() * outputs)};
  for (std::size_t i = 0; i < x.rows(); ++i) std::copy_n(parameters.bias, outputs, y.row(i));

  const blasint in = blas(x.columns);
  const blasint out = blas(outputs);
  if (x.rows() == 1) {  // every pass but the first; sgemm would repack the weight for one row
    cblas_sgemv(CblasRowMajor, CblasTrans, in, out, 1, parameters.weight, out, x.row(0), 1, 1,
                y.row(0), 1);
  } else {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, blas(x.rows()), out, in, 1, x.row(0), in,
                parameters.weight, out, 1, y.row(0), out);
  }
  return y;
}

Matrix attend(const Matrix& qkv, Matrix& cache, std::size_t heads) {
  const std::size_t width = qkv.columns / 3;
  const std::size_t head_width = width / heads;
  const float scale = 1 / std::sqrt(static_cast<float>(head_width));

  Matrix y{width, std::vector<float>(qkv.rows() * width)};
  std::vector<float> scores;
  for (std::size_t index = 0; index < qkv.rows(); ++index) {
    // Caching one token at a time is what keeps it from seeing those after it.
    const float* query = qkv.row(index);
    cache.values.insert(cache.values.end(), query + width, query + 3 * width);
    scores.resize(cache.rows());
    for (std::size_t head = 0; head < width; head += head_width) {
      const float* keys = cache.row(0) + head;
      const float* values = keys + width;
      cblas_sgemv(CblasRowMajor, CblasNoTrans, blas(cache.rows()), blas(head_width), scale, keys,
                  blas(cache.columns), query + head, 1, 0, scores.data(), 1);
      softmax(scores);
      cblas_sgemv(CblasRowMajor, CblasTrans, blas(cache.rows()), blas(head_width), 1, values,
                  blas(cache.columns), scores.data(), 1, 0, y.row(index) + head, 1);
    }
  }
  return y;
}

std::size_t best_match(const Matrix& x, const float* table, std::size_t rows) {
  std::vector<float> scores(rows);
  cblas_sgemv(CblasRowMajor, CblasNoTrans, blas(rows), blas(x.columns), 1, table, blas(x.columns),
              x.row(x.rows() - 1), 1, 0, scores.data(), 1);
  return std::ranges::max_element(scores) - scores.begin();
}

}  // namespace gpt2
