// The rocm plugin: the backend suite on both ABIs, and its images.
#include "drivers/cudalike/fixture.hpp"
#include "drivers/hip/double/code_object.hpp"

namespace hoist::drivers {
namespace {

using conformance::Device;
using conformance::Session;

bool add_hip_suite(const char* label, const char* file, std::vector<std::string> skips) {
  return add_suite({.label = label,
                    .plugin = "rocm",
                    .options = {{"library", file}},
                    .skips = std::move(skips),
                    .double_file = file,
                    .lost_code = 700});
}

const bool hip5_added =
    add_hip_suite("Hip5Suite", HIP5_DOUBLE_FILE, {"call_", "copy_reaches", "occupy_"});
const bool hip6_added = add_hip_suite("Hip6Suite", HIP6_DOUBLE_FILE, {"call_", "copy_reaches"});

class RocmPlugin : public testing::Test {
 protected:
  const Double driver{HIP6_DOUBLE_FILE, "target=gfx1100"};
  const Plugin plugin{"rocm", HIP6_DOUBLE_FILE};
};

std::string words(std::initializer_list<std::uint64_t> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * 8};
}

TEST_F(RocmPlugin, RunsACodeObjectOnlyForItsOwnCard) {
  plugin.run([](Session& session, Device&) {
    AddKernel(session, HOIST_IMAGE_AMD_CODE_OBJECT, hip::make_code_object("gfx1100\nconform_add\n"))
        .try_launch()
        .ok("kernels", "kernel_launch");
    EXPECT_TRUE(
        says(try_load(session, HOIST_IMAGE_AMD_CODE_OBJECT, hip::make_code_object("gfx1030\n")),
             HOIST_INVALID_ARGUMENT, "hipErrorNoBinaryForGpu"));
  });
}

TEST_F(RocmPlugin, KeepsAnImageThatIsCutShortFromTheRuntime) {
  plugin.run([&](Session& session, Device&) {
    const std::string bundle = "__CLANG_OFFLOAD_BUNDLE__";
    for (const std::string& image :
         {hip::make_code_object("").substr(0, 40), bundle, bundle + words({UINT64_MAX}),
          bundle + words({1, 4096, 100, 0}), bundle + words({1, 0, 0, UINT64_MAX}),
          std::string("CCOB\3\0\1\0", 8) + words({17})}) {
      EXPECT_TRUE(says(try_load(session, HOIST_IMAGE_AMD_CODE_OBJECT, image),
                       HOIST_INVALID_ARGUMENT, "cut short"));
    }
    EXPECT_EQ(driver.count("hipModuleLoadData"), 0);
  });
}

TEST_F(RocmPlugin, PassesOnTheCompilersWords) {
  plugin.run([](Session& session, Device&) {
    EXPECT_TRUE(says(try_load(session, HOIST_IMAGE_HIP_SOURCE, "int"), HOIST_INVALID_ARGUMENT,
                     "for gfx1100: HIPRTC_ERROR_COMPILATION\nkernel.hip:1:1: error"));
  });
}

}  // namespace
}  // namespace hoist::drivers
