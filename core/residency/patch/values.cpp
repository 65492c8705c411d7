#include "residency/patch/values.hpp"

#include <cmath>
#include <cstddef>
#include <cstring>
#include <vector>

#include "checkpoint/message.hpp"
#include "hoist/cast.hpp"

namespace hoist::residency {
namespace {

template <class Number>
void scale_to_floats(const std::byte* stored, float scale, std::span<float> into) {
  for (float& value : into) {
    Number number{};
    std::memcpy(&number, stored, sizeof number);
    stored += sizeof number;
    value = static_cast<float>(static_cast<double>(number) * scale);
  }
}

}  // namespace

bool has_values(DType dtype) noexcept {
  return is_castable(dtype) || dtype == DType::f64 || dtype == DType::i64 || dtype == DType::i32;
}

void read_values(const Checkpoint& checkpoint, const TensorInfo& tensor, std::uint64_t first,
                 float scale, std::span<float> into) {
  if (into.empty()) return;
  const std::size_t width = block_of(tensor.dtype).bytes;
  std::vector<std::byte> stored(into.size() * width);
  checkpoint.read(tensor, first * width, stored);
  switch (tensor.dtype) {
    case DType::f64: scale_to_floats<double>(stored.data(), scale, into); break;
    case DType::i64: scale_to_floats<std::int64_t>(stored.data(), scale, into); break;
    case DType::i32: scale_to_floats<std::int32_t>(stored.data(), scale, into); break;
    default:
      cast(stored.data(), tensor.dtype, into.data(), DType::f32, into.size(),
           {.scale = scale, .threads = 1});
  }
  if (!std::isfinite(largest_magnitude(into.data(), DType::f32, into.size()))) {
    checkpoint::refuse(checkpoint.path(), "tensor {} has values that are not finite{}",
                       quote(tensor.name), std::abs(scale) > 1 ? ", once scaled" : "");
  }
}

}  // namespace hoist::residency
