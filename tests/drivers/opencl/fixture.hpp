#pragma once

#include <CL/cl.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "drivers/reply.hpp"
#include "drivers/suite.hpp"
#include "suite/session.hpp"

namespace hoist::drivers {

class OnPocl : public testing::Test {
 public:
  static void SetUpTestSuite() {
    setenv("OCL_ICD_VENDORS", POCL_FILE, 1);  // whatever other drivers the machine has
    setenv("POCL_DEVICES", "pthread pthread", 1);
    setenv("POCL_CACHE_DIR", POCL_CACHE, 1);
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 1);  // or each size of group is compiled apart
  }

 protected:
  OnPocl() { target.plugin = &plugin; }

  void use_library(const std::string& file) {
    session.reset();
    target.host = host.emplace(conformance::Host::Options{{"library", file}}).get();
  }

  conformance::Session& start() { return session.emplace(target); }

  conformance::Reply start_fails() {
    hoist_backend* backend = nullptr;
    std::uint32_t count = 0;
    return conformance::ask(plugin.backend_start, target.host, &backend, &count);
  }

  /// The way in which an application learns a device's context.
  static cl_context context_of(cl_command_queue queue) {
    cl_context context = nullptr;
    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
    return context;
  }
  static cl_context context_of(const conformance::Stream& stream) {
    return context_of(static_cast<cl_command_queue>(stream.native.value));
  }

  const hoist_plugin& plugin = *conformance::load_plugin(plugin_file("opencl"));
  std::optional<conformance::Host> host{std::in_place};
  conformance::Target target{.host = host->get(), .hold_all_streams = {}, .lose_device = {}};
  std::optional<conformance::Session> session;
};

}  // namespace hoist::drivers
