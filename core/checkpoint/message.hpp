// The wording that errors and warnings about checkpoints share.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.hpp"
#include "hoist/error.hpp"

namespace hoist::checkpoint {

/// The first few names quoted, then how many more there are.
std::string quote_all(std::span<const std::string> names);
/// "1 byte", "2 bytes".
std::string counted(std::uint64_t count, std::string_view noun);
/// "PATH: TEXT".
std::string about(const std::filesystem::path& path, std::string_view text);

template <class... Args>
[[noreturn]] void refuse(const std::filesystem::path& path, fmt::format_string<Args...> format,
                         Args&&... args) {
  throw Error(ErrorCode::bad_file, about(path, fmt::format(format, std::forward<Args>(args)...)));
}

template <class... Args>
[[noreturn]] void fail_to_find(const std::filesystem::path& path,
                               fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::not_found, about(path, fmt::format(format, std::forward<Args>(args)...)));
}

}  // namespace hoist::checkpoint
