// Tensors from and to vectors, and a layout as an application would write one.
#pragma once

#include <cstring>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "support/rig.hpp"

namespace hoist::testing_support {

using Values = std::vector<float>;

inline Values random_values(const Shape& shape, unsigned seed) {
  std::minstd_rand random(seed + 1);
  Values values(elements_of(shape));
  for (float& value : values) value = static_cast<float>(random() % 2001) / 1000 - 1;
  return values;
}

/// An element is its signed byte plus the tensor's "weight_offset".
class OffsetLayout final : public Layout {
 public:
  explicit OffsetLayout(std::vector<std::string> parents = {})
      : Layout({.name = "offset", .parents = std::move(parents), .encodes = true}) {}

  [[nodiscard]] std::vector<PartInfo> parts(const Shape& shape) const override {
    return {{"weight", DType::i8, shape, elements_of(shape)}, {"weight_offset", DType::f32, {}, 4}};
  }
  [[nodiscard]] Granules granules(const Shape& shape) const override {
    return {.count = elements_of(shape)};
  }

 private:
  static constexpr float usual_offset = 0.5F;

  void unpack(const PackedRange& from, void* to, DType dtype,
              const CodingOptions& /*options*/) const override {
    float offset = 0;
    std::memcpy(&offset, from.companions[0].data(), sizeof offset);
    Values values(from.count, offset);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] += static_cast<float>(static_cast<std::int8_t>(from.data[i]));
    }
    cast(values.data(), DType::f32, to, dtype, values.size());
  }
  void set_scales(float /*amax*/, const std::vector<std::span<std::byte>>& to) const override {
    std::memcpy(to[0].data(), &usual_offset, sizeof usual_offset);
  }
  void pack(const float* from, const MutablePackedRange& to) const override {
    for (std::size_t i = 0; i < to.count; ++i) {
      to.data[i] = static_cast<std::byte>(static_cast<int>(from[i] - usual_offset));
    }
  }
};

class TensorFixture : public testing::Test {
 protected:
  explicit TensorFixture(const std::vector<std::string>& settings = {})
      : runtime(make_runtime(settings)) {}

  [[nodiscard]] Tensor upload(const Values& values, const Shape& shape, const Device& device,
                              DType dtype = DType::f32) const {
    Tensor tensor = Tensor::empty(dtype, shape, device);
    Bytes bytes(tensor.bytes());
    cast(values.data(), DType::f32, bytes.data(), dtype, values.size());
    if (!bytes.empty()) runtime.copy(bytes, tensor.buffer()).wait();
    return tensor;
  }

  /// In the order in which they are stored, after all that the device's stream holds.
  [[nodiscard]] Values download(const Tensor& tensor, const Device& device) const {
    device.stream().synchronize();
    Values values(elements_of(tensor.shape()));
    cast(runtime.pin(tensor, device).host().data(), tensor.dtype(), values.data(), DType::f32,
         values.size());
    return values;
  }
  [[nodiscard]] Values download(const QuantizedTensor& tensor, const Device& device) const {
    return download(runtime.decode(device.stream(), tensor), device);
  }

  [[nodiscard]] QuantizedTensor quantized(const std::string& layout, const Shape& shape,
                                          const Device& device, unsigned seed = 0) const {
    return runtime.quantize(upload(random_values(shape, seed), shape, cpu), layout, device);
  }

  Runtime runtime;
  Device cpu = runtime.device("cpu");
  Device sim = runtime.device("sim");
};

}  // namespace hoist::testing_support
