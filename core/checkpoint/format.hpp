#pragma once

#include <cstdint>
#include <filesystem>

#include "base/file.hpp"

namespace hoist::checkpoint {

enum class Format : std::uint8_t { safetensors, gguf, shard_index };

/// Decides by the first bytes, never by the name. Any other file is refused with
/// ErrorCode::bad_file and a message that says what it is instead.
Format identify(const File& file);

/// Whether there is a file that begins as a sound safetensors or GGUF file does.
bool holds_tensors(const std::filesystem::path& path);

}  // namespace hoist::checkpoint
