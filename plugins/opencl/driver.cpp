#include "opencl/driver.hpp"

#include "common/driver.hpp"

namespace hoist::opencl {
namespace {

using Meaning = common::Meaning<cl_int>;

#define HOIST_MEANS(code, status) \
  Meaning { CL_##code, "CL_" #code, HOIST_##status }
constexpr std::array meanings{HOIST_MEANS(MEM_OBJECT_ALLOCATION_FAILURE, OUT_OF_MEMORY),
                              HOIST_MEANS(OUT_OF_RESOURCES, OUT_OF_MEMORY),
                              HOIST_MEANS(OUT_OF_HOST_MEMORY, OUT_OF_MEMORY),
                              HOIST_MEANS(INVALID_BUFFER_SIZE, OUT_OF_MEMORY),
                              HOIST_MEANS(MAP_FAILURE, OUT_OF_MEMORY),
                              HOIST_MEANS(DEVICE_NOT_AVAILABLE, UNAVAILABLE),
                              HOIST_MEANS(COMPILER_NOT_AVAILABLE, UNSUPPORTED),
                              HOIST_MEANS(PROFILING_INFO_NOT_AVAILABLE, UNSUPPORTED),
                              HOIST_MEANS(BUILD_PROGRAM_FAILURE, INVALID_ARGUMENT),
                              HOIST_MEANS(MEM_COPY_OVERLAP, INVALID_ARGUMENT),
                              HOIST_MEANS(MISALIGNED_SUB_BUFFER_OFFSET, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_VALUE, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_MEM_OBJECT, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_BINARY, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_KERNEL_NAME, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_ARG_VALUE, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_ARG_SIZE, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_KERNEL_ARGS, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_WORK_GROUP_SIZE, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_WORK_ITEM_SIZE, INVALID_ARGUMENT),
                              HOIST_MEANS(INVALID_GLOBAL_WORK_SIZE, INVALID_ARGUMENT),
                              HOIST_MEANS(EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, FAILED),
                              HOIST_MEANS(DEVICE_NOT_FOUND, FAILED),
                              HOIST_MEANS(INVALID_PLATFORM, FAILED),
                              HOIST_MEANS(INVALID_DEVICE, FAILED),
                              HOIST_MEANS(INVALID_CONTEXT, FAILED),
                              HOIST_MEANS(INVALID_COMMAND_QUEUE, FAILED),
                              HOIST_MEANS(INVALID_PROGRAM_EXECUTABLE, FAILED),
                              HOIST_MEANS(INVALID_BUILD_OPTIONS, FAILED),
                              HOIST_MEANS(INVALID_EVENT, FAILED),
                              HOIST_MEANS(INVALID_OPERATION, FAILED)};
#undef HOIST_MEANS

}  // namespace

plugin::Error error(const char* call, cl_int code, const std::string& detail) {
  return common::error_from(meanings, code, "error " + std::to_string(code), call, detail);
}

}  // namespace hoist::opencl
