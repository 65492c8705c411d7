// convert_math.h against the processor's multiplication and the CUDA headers' host conversions.
#include "common/convert_math.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "hoist/plugin.h"

namespace {

using Bits = std::uint32_t;

constexpr std::array<hoist_dtype, 5> dtypes{HOIST_DTYPE_F32, HOIST_DTYPE_F16, HOIST_DTYPE_BF16,
                                            HOIST_DTYPE_F8_E4M3FN, HOIST_DTYPE_F8_E5M2};

float widen(Bits bits, hoist_dtype dtype) {
  const auto half = static_cast<unsigned short>(bits);
  const auto byte = static_cast<__nv_fp8_storage_t>(bits);
  switch (dtype) {
    case HOIST_DTYPE_F16: return __half2float(__half_raw{half});
    case HOIST_DTYPE_BF16: return __bfloat162float(__nv_bfloat16_raw{half});
    case HOIST_DTYPE_F8_E4M3FN: return __half2float(__nv_cvt_fp8_to_halfraw(byte, __NV_E4M3));
    case HOIST_DTYPE_F8_E5M2: return __half2float(__nv_cvt_fp8_to_halfraw(byte, __NV_E5M2));
    default: return std::bit_cast<float>(bits);
  }
}

Bits narrow(float value, hoist_dtype dtype) {
  switch (dtype) {
    case HOIST_DTYPE_F16: return __half_raw(__float2half_rn(value)).x;
    case HOIST_DTYPE_BF16: return __nv_bfloat16_raw(__float2bfloat16_rn(value)).x;
    case HOIST_DTYPE_F8_E4M3FN: return __nv_cvt_float_to_fp8(value, __NV_SATFINITE, __NV_E4M3);
    case HOIST_DTYPE_F8_E5M2:  // SATFINITE would saturate infinity too
      return __nv_cvt_float_to_fp8(value, std::isinf(value) ? __NV_NOSAT : __NV_SATFINITE,
                                   __NV_E5M2);
    default: return std::bit_cast<Bits>(value);
  }
}

void check(const std::vector<Bits>& inputs, hoist_dtype from, float scale) {
  for (const Bits bits : inputs) {
    const float product = widen(bits, from) * scale;
    for (const hoist_dtype to : dtypes) {
      const Bits got = hoist_convert_bits(bits, to, from, std::bit_cast<Bits>(scale));
      if (std::isnan(product) ? std::isnan(widen(got, to)) : got == narrow(product, to)) continue;
      FAIL() << std::hex << bits << " of dtype " << from << " times " << scale << " gives " << got
             << " in dtype " << to << ", not " << narrow(product, to);
    }
  }
}

std::vector<Bits> every_value(hoist_dtype dtype) {
  std::vector<Bits> all(std::size_t{1} << 8 * hoist_element_bytes(dtype));
  for (Bits bits = 0; bits < all.size(); ++bits) all[bits] = bits;
  return all;
}

TEST(ConvertMath, MatchesForEveryNarrowValue) {
  for (const hoist_dtype from : dtypes) {
    if (from == HOIST_DTYPE_F32) continue;
    for (const float scale : {1.0F, 0.01F, -3.0F, 0x1.8p-130F, 3e38F, 0.0F, INFINITY, NAN}) {
      check(every_value(from), from, scale);
    }
  }
}

TEST(ConvertMath, MatchesAroundEveryRoundingBoundaryOfF32) {
  std::vector<Bits> inputs;
  for (const hoist_dtype dtype : dtypes) {
    if (dtype == HOIST_DTYPE_F32) continue;
    for (const Bits bits : every_value(dtype)) {
      // Half a step each way, which also gives the point where the largest number overflows.
      const double here = widen(bits, dtype);
      const double step = here - widen(bits - 1, dtype);
      for (const double tie : {here - step / 2, here + step / 2}) {
        const auto middle = std::bit_cast<Bits>(static_cast<float>(tie));
        inputs.insert(inputs.end(), {middle - 1, middle, middle + 1});
      }
    }
  }
  check(inputs, HOIST_DTYPE_F32, 1.0F);
}

TEST(ConvertMath, MatchesForRandomF32AndScales) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    // Short significands make products that tie.
    const Bits mask = round % 2 == 0 ? ~0U : ~0U << 11;
    std::vector<Bits> inputs(300);
    for (Bits& bits : inputs) bits = static_cast<Bits>(random()) & mask;
    check(inputs, HOIST_DTYPE_F32, std::bit_cast<float>(static_cast<Bits>(random()) & mask));
  }
}

}  // namespace
