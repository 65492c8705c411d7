// The core's own additions to hoist/text.hpp. None depends on the locale.
#pragma once

#include <string>
#include <string_view>

#include "hoist/text.hpp"

namespace hoist {

/// Without white space, no-break spaces included, at either end.
std::string_view trim(std::string_view text) noexcept;

/// Changes ASCII letters only.
std::string lower_case(std::string_view text);

/// For a message: printable, in double quotes, and cut short if it is very long.
std::string quote(std::string_view text);

}  // namespace hoist
