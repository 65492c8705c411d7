// What a checkpoint may ask of its reader; docs/formats.md states the same figures.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hoist::checkpoint {

/// Of a header or a shard index. The figure is the safetensors format's own.
inline constexpr std::uint64_t max_header_bytes = 100'000'000;
inline constexpr std::size_t max_tensors = 1'000'000;
inline constexpr std::size_t max_rank = 32;
/// Of JSON objects and arrays.
inline constexpr std::size_t max_nesting = 32;

}  // namespace hoist::checkpoint
