#include "checkpoint/convert/values.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "checkpoint/marking.hpp"
#include "checkpoint/message.hpp"
#include "hoist/cast.hpp"
#include "tensor/float_environment.hpp"

namespace hoist::checkpoint {
namespace {

/// The 8-bit floats that `cast` does not take.
bool is_rare_fp8(DType dtype) {
  return dtype == DType::f8_e4m3fnuz || dtype == DType::f8_e5m2fnuz || dtype == DType::f8_e8m0;
}

float rare_fp8_value(DType dtype, int code) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  if (dtype == DType::f8_e8m0) return code == 0xff ? nan : std::ldexp(1.0F, code - 127);
  if (code == 0x80) return nan;  // in place of a negative zero
  const int mantissa_bits = dtype == DType::f8_e4m3fnuz ? 3 : 2;
  const int bias = 1 << (6 - mantissa_bits);
  const int exponent = (code & 0x7f) >> mantissa_bits;
  const int significand = code % (1 << mantissa_bits) + (exponent > 0 ? 1 << mantissa_bits : 0);
  return std::ldexp(static_cast<float>(code > 0x80 ? -significand : significand),
                    std::max(exponent, 1) - bias - mantissa_bits);
}

/// An odd last bit stands for the bits that were lost, so a narrower type finds no false tie.
float rounded_to_odd(double exact) {
  const auto nearest = static_cast<float>(exact);
  if (nearest == exact || std::isnan(exact)) return nearest;
  const std::uint32_t overshoot = std::abs(nearest) > std::abs(exact) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

}  // namespace

SourceWeight SourceWeight::of(const Checkpoint& checkpoint, const TensorInfo& tensor,
                              const LayoutRegistry& layouts) {
  const Quantization* quantization = checkpoint.quantization_of(tensor);
  if (quantization == nullptr) return {&tensor};
  const auto layout = layouts.find(quantization->layout);
  if (!layout) return {&tensor, quantization};
  try {
    layout->validate(quantization->shape, stored_parts(tensor, *quantization));
  } catch (const Error& error) {
    refuse(checkpoint.path(), "tensor {} does not fit its marker: {}", quote(tensor.name),
           printable(error.what()));
  }
  return {&tensor, quantization, layout};
}

const Shape& SourceWeight::shape() const noexcept {
  return quantization != nullptr ? quantization->shape : tensor->shape;
}

DType SourceWeight::plain_dtype() const noexcept {
  return layout ? quantization->original_dtype.value_or(DType::f32) : tensor->dtype;
}

bool SourceWeight::has_values() const noexcept {
  const DType dtype = plain_dtype();
  return is_castable(dtype) || is_rare_fp8(dtype) || dtype == DType::f64;
}

void ValueReader::open(const SourceWeight& weight, bool will_narrow) {
  weight_ = weight;
  will_narrow_ = will_narrow;
  companions_.clear();
  if (!weight.layout) return;
  const std::vector<PartInfo> parts = weight.layout->parts(weight.shape());
  for (const PartInfo& part : std::span(parts).subspan(1)) {
    const TensorInfo& companion = *weight.quantization->companions.at(part.name);
    checkpoint_.read(companion, 0, companions_.emplace_back(companion.bytes));
  }
}

std::span<const float> ValueReader::read(std::uint64_t first, std::uint64_t count) {
  return weight_.layout ? decode(first, count) : widen(first, count);
}

void ValueReader::fetch(std::uint64_t offset, std::uint64_t bytes) {
  stored_.resize(bytes);
  checkpoint_.read(*weight_.tensor, offset, stored_);
}

std::span<const float> ValueReader::widen(std::uint64_t first, std::uint64_t count) {
  const DType dtype = weight_.tensor->dtype;
  const unsigned width = block_of(dtype).bytes;
  values_.resize(count);
  if (dtype == DType::f32) {
    checkpoint_.read(*weight_.tensor, first * width, std::as_writable_bytes(std::span(values_)));
    return values_;
  }
  fetch(first * width, count * width);
  const tensor::DefaultFloatEnvironment environment;
  if (dtype == DType::f64) {
    for (std::size_t i = 0; i < count; ++i) {
      double exact = 0;
      std::memcpy(&exact, &stored_[i * width], width);
      values_[i] = will_narrow_ ? rounded_to_odd(exact) : static_cast<float>(exact);
    }
  } else if (is_rare_fp8(dtype)) {
    std::array<float, 256> table{};
    for (int code = 0; float& value : table) value = rare_fp8_value(dtype, code++);
    std::ranges::transform(stored_, values_.begin(),
                           [&](std::byte code) { return table[std::to_integer<unsigned>(code)]; });
  } else {
    cast(stored_.data(), dtype, values_.data(), DType::f32, count, {.threads = threads_});
  }
  return values_;
}

std::span<const float> ValueReader::decode(std::uint64_t first, std::uint64_t count) {
  const Granules granules = weight_.layout->granules(weight_.shape());
  const std::uint64_t begin = first / granules.elements;
  const std::uint64_t end = (first + count + granules.elements - 1) / granules.elements;
  fetch(begin * granules.bytes, (end - begin) * granules.bytes);
  values_.resize((end - begin) * granules.elements);
  const PackedRange range{weight_.shape(),
                          begin,
                          end - begin,
                          stored_.data(),
                          {companions_.begin(), companions_.end()}};
  weight_.layout->decode(range, values_.data(), DType::f32, {.threads = threads_});
  return std::span(values_).subspan(first - begin * granules.elements, count);
}

}  // namespace hoist::checkpoint
