// Arithmetic on the rows of a strided copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "hoist/plugin.h"

namespace hoist::plugin {

/// From the start of the first row to the end of the last. There is at least one.
constexpr std::uint64_t to_extent(hoist_rows rows) noexcept {
  return (rows.count - 1) * rows.to_pitch + rows.bytes;
}
constexpr std::uint64_t from_extent(hoist_rows rows) noexcept {
  return (rows.count - 1) * rows.from_pitch + rows.bytes;
}

/// The copy itself, for memory that the host can address.
inline void copy_rows(void* to, const void* from, hoist_rows rows) noexcept {
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    std::memcpy(static_cast<std::byte*>(to) + row * rows.to_pitch,
                static_cast<const std::byte*>(from) + row * rows.from_pitch, rows.bytes);
  }
}

}  // namespace hoist::plugin
