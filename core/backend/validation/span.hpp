// Stretches of memory, and whether two have a byte in common.
#pragma once

#include <cstdint>

namespace hoist::backend::validation {

/// These stop at the largest value, so that a size which wraps round is still too large.
constexpr std::uint64_t sum(std::uint64_t one, std::uint64_t other) noexcept {
  return one > UINT64_MAX - other ? UINT64_MAX : one + other;
}
constexpr std::uint64_t product(std::uint64_t one, std::uint64_t other) noexcept {
  return other != 0 && one > UINT64_MAX / other ? UINT64_MAX : one * other;
}

/// `count` rows of `bytes` bytes, each `pitch` bytes after the start of the last.
struct Span {
  std::uint64_t first = 0;
  std::uint64_t bytes = 0;
  std::uint64_t count = 1;
  std::uint64_t pitch = 0;

  [[nodiscard]] constexpr bool empty() const noexcept { return bytes == 0 || count == 0; }
  /// One past its last byte.
  [[nodiscard]] constexpr std::uint64_t end() const noexcept {
    return empty() ? first : sum(sum(first, product(count - 1, pitch)), bytes);
  }
};

/// What lies between rows does not count, so two columns of a matrix do not overlap.
bool overlap(const Span& one, const Span& other) noexcept;

}  // namespace hoist::backend::validation
