#pragma once

#include <string>
#include <string_view>

#include "hoist/export.hpp"

namespace hoist {

/// Text from a file or a plugin made safe for a terminal: control characters and bytes that are
/// not UTF-8 become escapes such as \x1b.
HOIST_API std::string printable(std::string_view text);

/// Orders runs of digits by value, so that "h.2" comes before "h.10".
HOIST_API bool natural_less(std::string_view left, std::string_view right) noexcept;

}  // namespace hoist
