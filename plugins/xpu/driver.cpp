#include "xpu/driver.hpp"

#include <array>
#include <cstdio>

#include "common/driver.hpp"

namespace hoist::xpu {
namespace {

using Meaning = common::Meaning<ze_result_t>;

#define HOIST_MEANS(result, status) \
  Meaning { ZE_RESULT_ERROR_##result, "ZE_RESULT_ERROR_" #result, HOIST_##status }
constexpr std::array meanings{HOIST_MEANS(DEVICE_LOST, DEVICE_LOST),
                              HOIST_MEANS(DEVICE_REQUIRES_RESET, DEVICE_LOST),
                              HOIST_MEANS(OUT_OF_HOST_MEMORY, OUT_OF_MEMORY),
                              HOIST_MEANS(OUT_OF_DEVICE_MEMORY, OUT_OF_MEMORY),
                              HOIST_MEANS(UNSUPPORTED_SIZE, OUT_OF_MEMORY),
                              HOIST_MEANS(UNSUPPORTED_FEATURE, UNSUPPORTED),
                              HOIST_MEANS(UNSUPPORTED_VERSION, UNSUPPORTED),
                              HOIST_MEANS(UNSUPPORTED_ENUMERATION, UNSUPPORTED),
                              HOIST_MEANS(DEPENDENCY_UNAVAILABLE, UNSUPPORTED),
                              HOIST_MEANS(MODULE_BUILD_FAILURE, INVALID_ARGUMENT),
                              HOIST_MEANS(MODULE_LINK_FAILURE, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_ARGUMENT, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_SIZE, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_NATIVE_BINARY, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_MODULE_UNLINKED, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_KERNEL_NAME, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_GROUP_SIZE_DIMENSION, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_GLOBAL_WIDTH_DIMENSION, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_KERNEL_ARGUMENT_INDEX, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_KERNEL_ARGUMENT_SIZE, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_COMMAND_LIST_TYPE, INVALID_ARGUMENT),
                              HOIST_MEANS(OVERLAPPING_REGIONS, INVALID_ARGUMENT),
                              HOIST_MEANS(UNINITIALIZED, FAILED),
                              HOIST_MEANS(DEVICE_IN_LOW_POWER_STATE, FAILED),
                              HOIST_MEANS(INSUFFICIENT_PERMISSIONS, FAILED),
                              HOIST_MEANS(NOT_AVAILABLE, FAILED),
                              HOIST_MEANS(HANDLE_OBJECT_IN_USE, FAILED),
                              HOIST_MEANS(INVALID_NULL_HANDLE, FAILED),
                              HOIST_MEANS(INVALID_NULL_POINTER, FAILED),
                              HOIST_MEANS(INVALID_ENUMERATION, FAILED),
                              HOIST_MEANS(INVALID_SYNCHRONIZATION_OBJECT, FAILED),
                              HOIST_MEANS(UNSUPPORTED_ALIGNMENT, FAILED),
                              HOIST_MEANS(UNKNOWN, FAILED)};
#undef HOIST_MEANS

}  // namespace

plugin::Error error(const char* call, ze_result_t result, const std::string& detail) {
  std::array<char, 32> number{};
  std::snprintf(number.data(), number.size(), "result 0x%x", static_cast<unsigned>(result));
  return common::error_from(meanings, result, number.data(), call, detail);
}

}  // namespace hoist::xpu
