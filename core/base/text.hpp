// The core's own additions to hoist/text.hpp. None depends on the locale.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/text.hpp"

namespace hoist {

/// Without white space, no-break spaces included, at either end.
std::string_view trim(std::string_view text) noexcept;

/// Changes ASCII letters only.
std::string lower_case(std::string_view text);

/// Whether it is one to 64 ASCII letters, digits, hyphens and underscores.
bool is_word(std::string_view text) noexcept;

/// Orders runs of digits by value, so that "h.2" comes before "h.10".
bool natural_less(std::string_view left, std::string_view right) noexcept;

/// The pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);

/// What `decode_text` puts where there is no character.
inline constexpr std::string_view replacement_character = "\ufffd";

/// A text file in UTF-8 or UTF-16, as well-formed UTF-8 without a byte-order mark, and with "\n"
/// at the ends of its lines.
std::string decode_text(std::string_view bytes);

/// How many bytes must be added, dropped or replaced to turn one into the other, or `most` if that
/// is less.
std::size_t edit_distance(std::string_view from, std::string_view to, std::size_t most = SIZE_MAX);

/// For a message: printable, in double quotes, and cut short if it is very long.
std::string quote(std::string_view text);

}  // namespace hoist
