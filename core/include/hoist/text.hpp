#pragma once

#include <string>
#include <string_view>

#include "hoist/export.hpp"

namespace hoist {

/// Text from a file or a plugin made safe for a terminal: control characters and bytes that are
/// not UTF-8 become escapes such as \x1b.
HOIST_API std::string printable(std::string_view text);

}  // namespace hoist
