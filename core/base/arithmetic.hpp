#pragma once

#include <cstdint>

namespace hoist {

/// The difference, or 0 if there is none.
constexpr std::uint64_t excess(std::uint64_t amount, std::uint64_t over) noexcept {
  return amount > over ? amount - over : 0;
}

constexpr std::uint64_t round_up(std::uint64_t amount, std::uint64_t step) noexcept {
  return (amount + step - 1) / step * step;
}

}  // namespace hoist
