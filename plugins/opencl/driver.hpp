// The OpenCL loader, opened at run time. Nothing newer than OpenCL 1.2 is called.
#pragma once

#include <CL/cl.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "hoist/plugin/error.hpp"
#include "hoist/plugin/library.hpp"

namespace hoist::opencl {

/// `detail` is a compiler's log, or what the call was about.
plugin::Error error(const char* call, cl_int code, const std::string& detail = {});

/// One reference to an object of the driver's.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

template <class Function>
struct Symbol {
  Symbol(const plugin::Library& library, const char* symbol)
      : name(symbol), attempt(library.require<Function*>(symbol)) {}

  template <class... Values>
  void operator()(Values... values) const {
    if (const cl_int code = attempt(values...)) throw error(name, code);
  }

  /// For functions that return what they make, and end in a place for the error code.
  template <class... Values>
  [[nodiscard]] auto make(Values... values) const {
    cl_int code = CL_SUCCESS;
    const auto made = attempt(values..., &code);
    if (code != CL_SUCCESS) throw error(name, code);
    return made;
  }

  /// For the clRelease functions: takes over a reference.
  template <class Handle>
  [[nodiscard]] Owned<Handle> own(Handle handle) const noexcept {
    return {handle, attempt};
  }

  // The rest are for the clGet...Info functions.
  template <class Value, class... Keys>
  [[nodiscard]] Value get(Keys... keys) const {
    std::array<Value, 1> value{};
    (*this)(keys..., sizeof value, value.data(), nullptr);
    return value[0];
  }

  template <class Value, class... Keys>
  [[nodiscard]] std::optional<Value> find(Keys... keys) const noexcept {
    Value value{};
    if (attempt(keys..., sizeof value, &value, nullptr) != CL_SUCCESS) return std::nullopt;
    return value;
  }

  /// Empty if the driver has no answer.
  template <class... Keys>
  [[nodiscard]] std::string text(Keys... keys) const {
    std::size_t size = 0;
    if (attempt(keys..., 0, nullptr, &size) != CL_SUCCESS) return {};
    std::string value(size, '\0');
    attempt(keys..., size, value.data(), nullptr);
    value.resize(std::strlen(value.c_str()));
    return value;
  }

  const char* name;
  Function* attempt;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared.
#define HOIST_CL(member, function) \
  Symbol<decltype(function)> member { library, #function }
// NOLINTEND(bugprone-macro-parentheses)

struct Api {
  plugin::Library library;

  HOIST_CL(platforms, clGetPlatformIDs);
  HOIST_CL(platform_info, clGetPlatformInfo);
  HOIST_CL(devices, clGetDeviceIDs);
  HOIST_CL(device_info, clGetDeviceInfo);
  HOIST_CL(context_create, clCreateContext);
  HOIST_CL(context_release, clReleaseContext);

  HOIST_CL(buffer_create, clCreateBuffer);
  HOIST_CL(buffer_part, clCreateSubBuffer);
  HOIST_CL(buffer_info, clGetMemObjectInfo);
  HOIST_CL(buffer_retain, clRetainMemObject);
  HOIST_CL(buffer_release, clReleaseMemObject);

  HOIST_CL(queue_create, clCreateCommandQueue);
  HOIST_CL(queue_info, clGetCommandQueueInfo);
  HOIST_CL(queue_retain, clRetainCommandQueue);
  HOIST_CL(queue_release, clReleaseCommandQueue);
  HOIST_CL(flush, clFlush);
  HOIST_CL(finish, clFinish);
  HOIST_CL(enqueue_write, clEnqueueWriteBuffer);
  HOIST_CL(enqueue_read, clEnqueueReadBuffer);
  HOIST_CL(enqueue_copy, clEnqueueCopyBuffer);
  HOIST_CL(enqueue_write_rows, clEnqueueWriteBufferRect);
  HOIST_CL(enqueue_read_rows, clEnqueueReadBufferRect);
  HOIST_CL(enqueue_copy_rows, clEnqueueCopyBufferRect);
  HOIST_CL(enqueue_map, clEnqueueMapBuffer);
  HOIST_CL(enqueue_unmap, clEnqueueUnmapMemObject);
  HOIST_CL(enqueue_kernel, clEnqueueNDRangeKernel);
  HOIST_CL(enqueue_marker, clEnqueueMarkerWithWaitList);
  HOIST_CL(enqueue_barrier, clEnqueueBarrierWithWaitList);
  HOIST_CL(event_info, clGetEventInfo);
  HOIST_CL(event_time, clGetEventProfilingInfo);
  HOIST_CL(event_release, clReleaseEvent);

  HOIST_CL(program_create, clCreateProgramWithSource);
  HOIST_CL(program_build, clBuildProgram);
  HOIST_CL(program_build_info, clGetProgramBuildInfo);
  HOIST_CL(program_release, clReleaseProgram);
  HOIST_CL(kernel_create, clCreateKernel);
  HOIST_CL(kernel_info, clGetKernelInfo);
  HOIST_CL(kernel_parameter_info, clGetKernelArgInfo);
  HOIST_CL(kernel_group_info, clGetKernelWorkGroupInfo);
  HOIST_CL(kernel_argument, clSetKernelArg);
  HOIST_CL(kernel_release, clReleaseKernel);
};

#undef HOIST_CL

[[noreturn]] inline void refuse(const std::string& reason) {
  throw plugin::Error(HOIST_INVALID_ARGUMENT, reason);
}

}  // namespace hoist::opencl
