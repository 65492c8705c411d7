// How tables compare the names and numbers that vendors give things. Letter case never counts.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace hoist::policy {

/// Major, minor and patch. Those that are not written are 0.
using Version = std::array<unsigned, 3>;

// Both throw ErrorCode::invalid_argument.

/// Ignores what follows the numbers, as in "2.6.0+cu124" and "2.7.0a0".
Version parse_version(std::string_view text);
/// "8.6". Compilers write the same as "sm_86" or "86", and add a letter as in "sm_90a".
Version parse_generation(std::string_view text);

std::string format_version(const Version& version);

/// Whether `name` has `word` in it, with no more digits or letters running on: "T500" is in
/// "NVIDIA T500 Laptop" but not in "T5000", and "1080" is in "GTX1080Ti".
bool has_word(std::string_view name, std::string_view word);

/// Equal, or beginning like a pattern that ends in "*". Features, as in "gfx90a:xnack-", are
/// ignored.
bool is_architecture(std::string_view architecture, std::string_view pattern);

}  // namespace hoist::policy
