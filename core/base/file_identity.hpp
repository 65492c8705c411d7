// Whether a file is the one that it was, and who could change it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace hoist {

/// One word that changes whenever the file is replaced or written. "absent" if there is none.
std::string identity_of(const std::filesystem::path& file);

/// In lower-case hexadecimal.
std::string sha256_of_text(std::string_view text);
std::string sha256_of_file(const std::filesystem::path& file);

/// The file itself, or a folder on the way to it, through which any user could replace it.
std::optional<std::filesystem::path> open_to_all(const std::filesystem::path& file);

}  // namespace hoist
