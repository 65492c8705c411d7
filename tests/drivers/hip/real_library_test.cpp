// What a double cannot show, against the installed HIP runtime. Each test has a process of its own,
// which ends abruptly: the library would stay loaded, and its leaks are not ours.
#include <elf.h>

#include <filesystem>

#include "common/cudalike/image.hpp"
#include "drivers/cudalike/fixture.hpp"
#include "rocm/compiler.hpp"
#include "rocm/driver.hpp"

namespace hoist::embedded {
extern const std::string_view builtin_source;
}

namespace hoist::drivers {
namespace {

plugin::Library real_library() { return plugin::Library({HIP_LIBRARY_FILE}); }

TEST(RealHip, HasEverySymbolThatThePluginAsksFor) {
  in_new_process(
      [] {
        const rocm::Api api{real_library()};
        const rocm::Compiler compiler(api.library, HIP_VERSION_MAJOR);
        EXPECT_NE(api.library.find<void*>(HIP_VERSION_MAJOR == 5 ? "hipGetDeviceProperties"
                                                                 : "hipGetDevicePropertiesR0600"),
                  nullptr);
      },
      std::_Exit);
}

TEST(RealHip, IsReportedAsUnavailableInSilenceWithoutAGpu) {
  if (std::filesystem::exists("/dev/kfd")) GTEST_SKIP() << "this machine has an AMD GPU";
  in_new_process(
      [] {
        EXPECT_TRUE(says(Plugin("rocm", HIP_LIBRARY_FILE).try_start(), HOIST_UNAVAILABLE,
                         "finds no AMD GPU that this user can open (/dev/kfd): hipInit: hipError"));
      },
      std::_Exit);
}

TEST(RealHip, CompilesTheKernelsForSeveralCards) {
  in_new_process(
      [] {
        const rocm::Compiler compiler(real_library(), HIP_VERSION_MAJOR);
        const std::string source =
            (HIP_VERSION_MAJOR >= 6 ? "#define HOIST_HAS_WALL_CLOCK\n" : "") +
            std::string(embedded::builtin_source) + std::string(embedded::conform_hip);
        for (const char* target : {"gfx900:xnack-", "gfx90a:sramecc+:xnack-", "gfx1030"}) {
          const std::string code = compiler.compile(source, target);
          cudalike::require_elf(code, EM_AMDGPU, "a code object");
          for (const char* text : {"hoist_convert.kd", "hoist_decode.kd", "hoist_add_low_rank.kd",
                                   "conform_add.kd", target}) {
            EXPECT_NE(code.find(text), std::string::npos) << text;
          }
        }
      },
      std::_Exit);
}

TEST(RealHip, SaysWhatIsWrongWithASource) {
  in_new_process(
      [] {
        const rocm::Compiler compiler(real_library(), HIP_VERSION_MAJOR);
        hoist_message message{};
        const hoist_status status = plugin::guard(&message, [&] {
          static_cast<void>(compiler.compile("__global__ void k() { nonsense; }", "gfx1030"));
        });
        EXPECT_TRUE(says({status, message}, HOIST_INVALID_ARGUMENT, "identifier 'nonsense'"));
      },
      std::_Exit);
}

}  // namespace
}  // namespace hoist::drivers
