// Whatever is not defined here, dlsym finds in the loader, on which this library depends.
#pragma GCC visibility push(default)
#include <CL/cl.h>
#pragma GCC visibility pop

#include <dlfcn.h>

#include <cstring>

#include "disguise.hpp"

namespace {

hoist::drivers::Disguise disguise;

void* loader() {
  static void* const handle = dlopen("libOpenCL.so.1", RTLD_NOW);
  return handle;
}

}  // namespace

hoist::drivers::Disguise* hoist::drivers::opencl_disguise() { return &disguise; }

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(loader(), #function))

// NOLINTBEGIN(readability-identifier-naming): the API's names.
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info key, size_t room, void* value,
                       size_t* size) {
  const auto found = disguise.answers.find({device, key});
  if (found == disguise.answers.end()) return REAL(clGetDeviceInfo)(device, key, room, value, size);
  const std::string& answer = found->second;
  if (value != nullptr && room < answer.size()) return CL_INVALID_VALUE;
  if (value != nullptr) std::memcpy(value, answer.data(), answer.size());
  if (size != nullptr) *size = answer.size();
  return CL_SUCCESS;
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* code) {
  cl_command_queue queue = REAL(clCreateCommandQueue)(context, device, properties, code);
  const std::lock_guard lock(disguise.mutex);
  if (clRetainCommandQueue(queue) == CL_SUCCESS) disguise.queues.push_back(queue);
  return queue;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t bytes, const void* from, cl_uint count, const cl_event* after,
                            cl_event* event) {
  if (const cl_int refusal = disguise.write_refusal) return refusal;
  return REAL(clEnqueueWriteBuffer)(queue, buffer, blocking, offset, bytes, from, count, after,
                                    event);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* after,
                                   cl_event* event) {
  const cl_int code = REAL(clEnqueueMarkerWithWaitList)(queue, count, after, event);
  const std::lock_guard lock(disguise.mutex);
  if (code == CL_SUCCESS) disguise.unflushed[*event] = queue;
  return code;
}

cl_int clFlush(cl_command_queue queue) {
  const std::lock_guard lock(disguise.mutex);
  std::erase_if(disguise.unflushed, [&](const auto& marker) { return marker.second == queue; });
  return REAL(clFlush)(queue);
}

cl_int clGetEventInfo(cl_event event, cl_event_info key, size_t room, void* value, size_t* size) {
  const cl_int code = REAL(clGetEventInfo)(event, key, room, value, size);
  if (code != CL_SUCCESS || key != CL_EVENT_COMMAND_EXECUTION_STATUS) return code;
  cl_int& status = *static_cast<cl_int*>(value);
  cl_command_type type = 0;
  REAL(clGetEventInfo)(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, nullptr);
  const cl_int failure = disguise.write_failure;
  if (failure != CL_SUCCESS && type == CL_COMMAND_WRITE_BUFFER) status = failure;
  const std::lock_guard lock(disguise.mutex);
  if (disguise.unflushed.contains(event)) status = CL_QUEUED;
  return code;
}
// NOLINTEND(readability-identifier-naming)
