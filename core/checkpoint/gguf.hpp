// A GGUF file is a magic number, typed metadata, a table of tensors, and aligned data.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "base/file.hpp"
#include "checkpoint/contents.hpp"

namespace hoist::checkpoint {

inline constexpr std::string_view gguf_magic = "GGUF";

/// Reads and checks the header of one file. Throws ErrorCode::bad_file.
Contents read_gguf(const File& file);

/// ComfyUI-GGUF reshapes what ggml could not hold, and records the true shape outermost first. In a
/// split model the record is in the first part, wherever the tensor is.
void restore_shape(const std::filesystem::path& path, const Metadata& metadata, TensorInfo& tensor);

/// The value of a key that, if it is there, must be a whole number.
std::optional<std::uint64_t> number_in(const std::filesystem::path& path, const Metadata& metadata,
                                       std::string_view key);

}  // namespace hoist::checkpoint
