#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace hoist::policy {

/// Without spaces around it, in lower case, and with underscores for hyphens.
std::string normal_name(std::string_view text);

/// Where `text` is among `names`. Throws ErrorCode::invalid_argument, listing them.
std::size_t position_among(std::string_view text, std::span<const std::string_view> names);

/// "linux", "windows" or "macos". Throws ErrorCode::invalid_argument.
std::string_view parse_system(std::string_view text);

}  // namespace hoist::policy
