#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/file.hpp"

namespace hoist::checkpoint {

/// Reads the values of a GGUF header in order. What would pass the end of the file or a limit
/// throws ErrorCode::bad_file before anything is allocated for it.
class GgufCursor {
 public:
  explicit GgufCursor(const File& file) : file_(file) {}

  [[nodiscard]] std::uint64_t position() const noexcept { return position_; }

  template <class Number>
  Number number() {
    Number value{};
    fill(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  std::string string();
  /// A metadata value after its key: a string as it is, and anything else spelled as JSON.
  std::string value(std::string_view key);

 private:
  void require(std::uint64_t count, std::uint64_t bytes_each = 1) const;
  void fill(std::span<std::byte> into);
  [[nodiscard]] std::uint32_t type(std::string_view key);
  [[nodiscard]] std::string spell_scalar(std::uint32_t type);
  void spell_array(std::string_view key, std::size_t depth, std::string& json);

  const File& file_;
  std::uint64_t position_ = 0;
  std::uint64_t spelled_ = 0;  ///< bytes of all the arrays before this one, as JSON
  std::array<std::byte, 16384> block_{};
  std::span<const std::byte> unread_;  ///< of `block_`
};

}  // namespace hoist::checkpoint
