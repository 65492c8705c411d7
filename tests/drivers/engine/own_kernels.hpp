#pragma once

#include <functional>
#include <map>
#include <string>

#include "engine/kernels.hpp"

namespace hoist::drivers {

/// Those of plugins/common/kernels.h, by name.
std::map<std::string, Kernel, std::less<>> own_kernels();

}  // namespace hoist::drivers
