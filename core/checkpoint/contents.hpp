// What a reader finds in one file, whatever its format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "hoist/checkpoint.hpp"

namespace hoist::checkpoint {

struct Entry {
  TensorInfo tensor;
  std::uint64_t offset = 0;  ///< from the start of the file
};

struct Contents {
  std::vector<Entry> entries;
  Metadata metadata;
  std::vector<std::string> warnings;
};

/// `bytes_of`, but refuses the file for a shape that has no size.
std::uint64_t stored_bytes(const std::filesystem::path& path, std::string_view name, DType dtype,
                           const Shape& shape);

/// For a file that ends inside its header, which is known to reach `header_end` at least.
[[noreturn]] void refuse_cut_header(const File& file, std::uint64_t header_end);

/// Refuses a name that repeats, and data that overlaps or lies past the end of the file. Warns of
/// bytes after `data_start` that belong to no tensor, unless they pad one to `alignment`. No
/// entry's end may overflow.
void check_contents(const File& file, std::uint64_t data_start, std::uint64_t alignment,
                    Contents& contents);

}  // namespace hoist::checkpoint
