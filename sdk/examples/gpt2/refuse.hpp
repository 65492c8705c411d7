#pragma once

#include <fmt/core.h>
#include <hoist/error.hpp>

#include <utility>

namespace gpt2 {

/// Throws an error for which hoist::Error::is_bad_input holds.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw hoist::Error(hoist::ErrorCode::invalid_argument,
                     fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace gpt2
