// What a checkpoint may ask of its reader; docs/formats.md states the same figures.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hoist::checkpoint {

/// Of a header or a shard index. The figure is the safetensors format's own.
inline constexpr std::uint64_t max_header_bytes = 100'000'000;
inline constexpr std::size_t max_tensors = 1'000'000;
inline constexpr std::size_t max_metadata_keys = 1'000'000;
inline constexpr std::size_t max_rank = 32;
/// Of the files that one model is split into.
inline constexpr std::uint64_t max_shards = 10'000;
/// Of a `comfy_quant` tensor.
inline constexpr std::uint64_t max_marker_bytes = 65'536;
/// Of JSON objects and arrays, and of GGUF's arrays.
inline constexpr std::size_t max_nesting = 32;
/// Line breaks and tabs with no string or number between them. The JSON parser would quote them all
/// in an error, at a cost of minutes and gigabytes for a header full of them.
inline constexpr std::size_t max_blank_run = 100'000;

}  // namespace hoist::checkpoint
