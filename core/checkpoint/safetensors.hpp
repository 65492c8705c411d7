// A safetensors file is a 64-bit little-endian length, a JSON header of that length, and data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/file.hpp"
#include "checkpoint/contents.hpp"

namespace hoist::checkpoint {

inline constexpr std::size_t safetensors_length_bytes = 8;
inline constexpr std::string_view safetensors_metadata_key = "__metadata__";

/// "F32". Empty for a block type, which the format does not have.
std::string_view safetensors_name_of(DType dtype) noexcept;

/// The length that a file beginning with `start` claims for its header.
std::uint64_t safetensors_header_length(std::string_view start) noexcept;

/// Reads and checks the header. Throws ErrorCode::bad_file.
Contents read_safetensors(const File& file);

}  // namespace hoist::checkpoint
