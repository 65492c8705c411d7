#pragma once

#include <array>
#include <optional>
#include <utility>

#include "hoist/dtype.hpp"
#include "hoist/plugin.h"

namespace hoist::backend {

inline constexpr std::array<std::pair<DType, hoist_dtype>, 6> abi_dtypes{{
    {DType::f32, HOIST_DTYPE_F32},
    {DType::f16, HOIST_DTYPE_F16},
    {DType::bf16, HOIST_DTYPE_BF16},
    {DType::f8_e4m3fn, HOIST_DTYPE_F8_E4M3FN},
    {DType::f8_e5m2, HOIST_DTYPE_F8_E5M2},
    {DType::f64, HOIST_DTYPE_F64},
}};

constexpr std::optional<hoist_dtype> to_abi(DType dtype) {
  for (const auto& [ours, theirs] : abi_dtypes) {
    if (ours == dtype) return theirs;
  }
  return std::nullopt;
}

}  // namespace hoist::backend
