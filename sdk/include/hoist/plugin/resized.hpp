#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace hoist::plugin {

/// Copies a struct from the other side of the ABI, which may be longer or shorter than ours.
template <class Struct>
Struct resized(const Struct* theirs) noexcept {
  std::uint32_t size = 0;
  std::memcpy(&size, theirs, sizeof size);
  Struct ours{};
  std::memcpy(&ours, theirs, std::min<std::size_t>(size, sizeof ours));
  ours.struct_size = sizeof ours;
  return ours;
}

}  // namespace hoist::plugin
