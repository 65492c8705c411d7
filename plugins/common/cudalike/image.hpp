// Drivers take a binary image without its size, and read as far as its headers say. These checks
// keep a file that was cut short from making them read past its end.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace hoist::cudalike {

/// Throws HOIST_INVALID_ARGUMENT unless the image holds `bytes` at `offset`.
void require_range(std::string_view image, std::uint64_t offset, std::uint64_t bytes);

template <class Value>
Value read_at(std::string_view image, std::uint64_t offset) {
  require_range(image, offset, sizeof(Value));
  Value value;
  std::memcpy(&value, image.data() + offset, sizeof value);
  return value;
}

/// Throws HOIST_INVALID_ARGUMENT unless this is a whole 64-bit ELF file for `machine`. `kind` is
/// what to call such a file.
void require_elf(std::string_view image, std::uint16_t machine, std::string_view kind);

}  // namespace hoist::cudalike
