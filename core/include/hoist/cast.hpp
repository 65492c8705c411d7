// Conversion between floating-point types on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "hoist/dtype.hpp"
#include "hoist/export.hpp"

namespace hoist {

/// Instruction sets, in rising order. All give the same bits.
enum class Simd : std::uint8_t { portable, avx2, avx512 };

/// The best level that this processor has.
HOIST_API Simd best_simd() noexcept;
HOIST_API std::string_view name_of(Simd simd) noexcept;

struct CastOptions {
  float scale = 1.0F;         ///< finite; applied in f32, before the one rounding
  unsigned threads = 0;       ///< at most this many; 0 is one for each processor
  Simd simd = Simd::avx512;   ///< at most this level
  bool bypass_cache = false;  ///< write around the cache, as large outputs do anyway
};

/// Whether `cast` takes this type: f32, f16, bf16, f8_e4m3fn and f8_e5m2.
HOIST_API bool is_castable(DType dtype) noexcept;

/// Converts `count` elements, rounding to nearest even and keeping subnormals and NaN. f16 and
/// bf16 overflow to infinity; fp8 saturates, except that infinity stays in f8_e5m2. The ranges
/// need no alignment and must not overlap. The caller's rounding mode and flush-to-zero setting
/// have no effect. Without a change of type or scale this is memcpy. Throws
/// ErrorCode::unsupported for any other type.
HOIST_API void cast(const void* from, DType from_dtype, void* to, DType to_dtype, std::size_t count,
                    const CastOptions& options = {});

/// The "amax" from which quantization takes a scale: 0 for no elements, and not finite if any
/// element is not. Takes the types that `cast` does.
HOIST_API float largest_magnitude(const void* from, DType dtype, std::size_t count);

}  // namespace hoist
