#include "hoist/cast.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <type_traits>

#include "hoist/error.hpp"
#include "tensor/kernels.hpp"
#include "tensor/parallel.hpp"
#include "tensor/scalar.hpp"

namespace hoist {
namespace {

[[noreturn]] void refuse_cast(DType from, DType to) {
  throw Error(ErrorCode::unsupported,
              "cannot cast " + std::string(name_of(from)) + " to " + std::string(name_of(to)) +
                  "; casts are among f32, f16, bf16, f8_e4m3fn and f8_e5m2");
}

/// Without their signs, the codes of floats order as integers do, with NaN above infinity.
template <DType dtype>
float largest_of(const std::byte* from, std::size_t count) {
  using Code = std::make_signed_t<tensor::scalar::Code<dtype>>;
  Code largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    Code code = 0;
    std::memcpy(&code, from + i * sizeof code, sizeof code);
    largest = std::max(largest, static_cast<Code>(code & std::numeric_limits<Code>::max()));
  }
  return tensor::scalar::read<dtype>(reinterpret_cast<const std::byte*>(&largest));
}

}  // namespace

bool is_castable(DType dtype) noexcept {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16 ||
         dtype == DType::f8_e4m3fn || dtype == DType::f8_e5m2;
}

void cast(const void* from, DType from_dtype, void* to, DType to_dtype, std::size_t count,
          const CastOptions& options) {
  if (!is_castable(from_dtype) || !is_castable(to_dtype)) refuse_cast(from_dtype, to_dtype);
  if (!std::isfinite(options.scale)) {
    throw Error(ErrorCode::invalid_argument,
                "the scale of a cast must be finite, not " + std::to_string(options.scale));
  }
  const std::size_t from_width = bits_of(from_dtype) / 8;
  const std::size_t to_width = bits_of(to_dtype) / 8;
  const bool is_copy = from_dtype == to_dtype && options.scale == 1.0F;
  const bool bypass_cache = options.bypass_cache || tensor::repays_bypass(count * to_width);
  const tensor::CastKernel kernel = tensor::kernels_for(options.simd).cast(from_dtype, to_dtype);

  tensor::in_parallel(count, 1, options.threads, [&](std::size_t begin, std::size_t end) {
    const std::byte* source = static_cast<const std::byte*>(from) + begin * from_width;
    std::byte* target = static_cast<std::byte*>(to) + begin * to_width;
    if (is_copy) {
      std::memcpy(target, source, (end - begin) * to_width);
      return;
    }
    kernel({source, target, end - begin, options.scale, bypass_cache});
    if (bypass_cache) tensor::finish_bypass();
  });
}

float largest_magnitude(const void* from, DType dtype, std::size_t count) {
  const auto* bytes = static_cast<const std::byte*>(from);
  switch (dtype) {
    case DType::f32: return largest_of<DType::f32>(bytes, count);
    case DType::f16: return largest_of<DType::f16>(bytes, count);
    case DType::bf16: return largest_of<DType::bf16>(bytes, count);
    case DType::f8_e4m3fn: return largest_of<DType::f8_e4m3fn>(bytes, count);
    case DType::f8_e5m2: return largest_of<DType::f8_e5m2>(bytes, count);
    default: refuse_cast(dtype, DType::f32);
  }
}

}  // namespace hoist
