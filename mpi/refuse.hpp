#pragma once

#include <fmt/core.h>

#include <utility>

#include "hoist/error.hpp"

namespace hoist::mpi {

template <class... Args>
[[noreturn]] void refuse(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace hoist::mpi
