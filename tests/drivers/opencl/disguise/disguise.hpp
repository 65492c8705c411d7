// A thin layer over the real loader, which lets PoCL answer and fail as other drivers do. It also
// keeps a marker from completing until its queue has been flushed, as a driver may.
#pragma once

#include <CL/cl.h>

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace hoist::drivers {

struct Disguise {
  /// The bytes that clGetDeviceInfo gives instead of PoCL's. Set before the backend starts.
  std::map<std::pair<cl_device_id, cl_device_info>, std::string> answers;
  /// What clEnqueueWriteBuffer returns instead of writing.
  std::atomic<cl_int> write_refusal = CL_SUCCESS;
  /// The status of every write's event instead of PoCL's.
  std::atomic<cl_int> write_failure = CL_SUCCESS;

  std::mutex mutex;  // guards the rest
  /// Every queue that was made, each with a reference for the test to release.
  std::vector<cl_command_queue> queues;
  std::map<cl_event, cl_command_queue> unflushed;
};

extern "C" [[gnu::visibility("default")]] Disguise* opencl_disguise();

}  // namespace hoist::drivers
