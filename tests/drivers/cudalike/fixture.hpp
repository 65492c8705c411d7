// A plugin on its double, driven through the C ABI with the backend suite's own tools.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>

#include "drivers/double.hpp"
#include "drivers/reply.hpp"
#include "drivers/suite.hpp"
#include "suite/session.hpp"

namespace hoist::drivers {

/// A plugin that opens the given library, or its usual one.
struct Plugin {
  Plugin(const std::string& name, const std::string& library)
      : host(library.empty() ? conformance::Host::Options{}
                             : conformance::Host::Options{{"library", library}}) {
    target.plugin = conformance::load_plugin(plugin_file(name));
    target.host = host.get();
    target.device = 1;
  }

  /// Starts an instance, and ends it again.
  [[nodiscard]] conformance::Reply try_start() const {
    hoist_backend* backend = nullptr;
    std::uint32_t count = 0;
    auto reply = conformance::ask(target.plugin->backend_start, target.host, &backend, &count);
    if (reply.status == HOIST_OK) target.plugin->backend_shutdown(backend);
    return reply;
  }

  /// Runs `body` with an instance. What the suite's tools throw fails the test.
  void run(const std::function<void(conformance::Session&, conformance::Device&)>& body) const {
    try {
      conformance::Session session(target);
      body(session, session.device());
    } catch (const conformance::Result& result) {
      ADD_FAILURE() << result.reason;
    }
  }

  conformance::Host host;
  conformance::Target target;
};

/// Runs `body` in a process of its own, which must succeed, print nothing, and then exit.
inline void in_new_process(const std::function<void()>& body, void (*exit)(int) = std::exit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    std::fflush(stdout);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    body();
    const auto& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int part = 0; part < result.total_part_count(); ++part) {
      std::fprintf(stderr, "%s\n", result.GetTestPartResult(part).message());
    }
    std::fflush(nullptr);
    exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "^$");
}

inline conformance::Reply try_load(conformance::Session& session, std::uint32_t format,
                                   std::string_view image, hoist_module** module = nullptr) {
  conformance::Device& device = session.device();
  const auto& group = device.need<hoist_group_kernels>(HOIST_GROUP_KERNELS);
  hoist_module* made = nullptr;
  auto reply =
      conformance::ask(group.module_load, device.handle, format, image.data(), image.size(), &made);
  if (reply.status == HOIST_OK) {
    session.keep(made, [&, made] { group.module_unload(device.handle, made); });
  }
  if (module != nullptr) *module = made;
  return reply;
}

/// The backend suite's kernel, ready to be launched wrongly.
struct AddKernel {
  AddKernel(conformance::Session& session, std::uint32_t format, std::string_view image)
      : device(session.device()), stream(device.create_stream()) {
    hoist_module* module = nullptr;
    try_load(session, format, image, &module).ok("kernels", "module_load");
    conformance::ask(group.kernel_find, device.handle, module, "conform_add", &kernel)
        .ok("kernels", "kernel_find");
  }

  [[nodiscard]] conformance::Reply try_launch() const {
    return conformance::ask(group.kernel_launch, device.handle, stream.handle, kernel, &launch);
  }

  conformance::Device& device;
  conformance::Stream stream;
  const hoist_group_kernels& group = device.need<hoist_group_kernels>(HOIST_GROUP_KERNELS);
  hoist_kernel* kernel = nullptr;
  conformance::Block block = device.allocate(8);
  std::uint32_t one = 1;
  hoist_argument arguments[4] = {
      {block.at(0), nullptr, 0}, {block.at(4), nullptr, 0}, {{}, &one, 4}, {{}, &one, 4}};
  hoist_launch launch{sizeof launch, {1, 1, 1}, {1, 1, 1}, 0, 4, arguments};
};

}  // namespace hoist::drivers

namespace hoist::embedded {
extern const std::string_view conform_ptx, conform_hip;
}
