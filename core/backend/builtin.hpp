// What a plugin's own kernels do to weights. plugin.h has the arithmetic, and what each part holds.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "hoist/buffer.hpp"
#include "hoist/dtype.hpp"

namespace hoist::backend {

/// weight += up × down, in place.
struct LowRankUpdate {
  DType dtype = DType::f32;  ///< of the weight
  Buffer weight{};           ///< [rows, columns]
  Buffer up{};               ///< [rows, rank], f32
  Buffer down{};             ///< [rank, columns], f32
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::uint64_t rank = 0;
};

struct Decoding {
  std::string layout{};
  DType dtype = DType::f32;        ///< of `to`
  Buffer to{};                     ///< [rows, columns]
  Buffer data{};                   ///< the first of Layout::parts
  std::array<Buffer, 2> scales{};  ///< the others, each of exactly its stored size, or empty
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
};

}  // namespace hoist::backend
