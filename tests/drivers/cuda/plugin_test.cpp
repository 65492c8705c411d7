// The cuda plugin: the backend suite, its images, and the toolkit's own library.
#include "cuda/driver.hpp"
#include "drivers/cudalike/fixture.hpp"

namespace hoist::embedded {
extern const std::string_view conform_cubin;
}

namespace hoist::drivers {
namespace {

using conformance::Device;
using conformance::Session;

// The oldest driver and card that the plugin supports.
const bool added = add_suite({.label = "CudaSuite",
                              .plugin = "cuda",
                              .options = {{"library", CUDA_DOUBLE_FILE}},
                              .skips = {"call_", "copy_reaches"},
                              .double_file = CUDA_DOUBLE_FILE,
                              .double_settings = "version=12000,capability=50",
                              .lost_code = CUDA_ERROR_ILLEGAL_ADDRESS});

class CudaPlugin : public testing::Test {
 protected:
  const Double driver{CUDA_DOUBLE_FILE};
  const Plugin plugin{"cuda", CUDA_DOUBLE_FILE};
};

TEST_F(CudaPlugin, CopiesWhenPageableMemoryBlocks) {
  driver.set("pageable=block");
  plugin.run([](Session&, Device& device) {
    const conformance::Stream stream = device.create_stream();
    const conformance::Block block = device.allocate(4096);
    const conformance::Bytes sent = device.pageable(4096, 1);
    const conformance::Bytes back = device.pageable(4096);
    stream.upload(block.at(), sent);
    stream.download(back, block.at());
    EXPECT_TRUE(std::ranges::equal(back, sent));
  });
}

TEST_F(CudaPlugin, AsksForReadOnlyPinningOnlyWhereItIsSupported) {
  driver.set("read_only=off");
  plugin.run([](Session&, Device& device) {
    const auto& group = device.need<hoist_group_registration>(HOIST_GROUP_REGISTRATION);
    void* range = device.pageable(4096).data();
    ASSERT_TRUE(says(conformance::ask(group.range_register, device.handle, range, 4096U,
                                      HOIST_REGISTER_READ_ONLY),
                     HOIST_OK, ""));
    group.range_unregister(device.handle, range);
  });
}

TEST_F(CudaPlugin, RunsACubinAndRefusesOneThatIsCutShortOrForAnotherCard) {
  plugin.run([&](Session& session, Device&) {
    const std::string_view cubin = embedded::conform_cubin;
    AddKernel(session, HOIST_IMAGE_CUBIN, cubin).try_launch().ok("kernels", "kernel_launch");
    for (std::size_t length = 4; length < cubin.size(); length += 37) {
      ASSERT_TRUE(says(try_load(session, HOIST_IMAGE_CUBIN, cubin.substr(0, length)),
                       HOIST_INVALID_ARGUMENT, "cut short"));
    }
    constexpr std::string_view fat_header("\x50\xed\x55\xba\1\0\x10\0\0\1\0\0\0\0\0\0", 16);
    EXPECT_TRUE(says(try_load(session, HOIST_IMAGE_CUBIN, fat_header), HOIST_INVALID_ARGUMENT,
                     "refers to 256 at offset 16"));
    EXPECT_TRUE(says(try_load(session, HOIST_IMAGE_CUBIN, embedded::conform_ptx),
                     HOIST_INVALID_ARGUMENT, "not a cubin"));
    driver.set("capability=90");
    EXPECT_TRUE(says(try_load(session, HOIST_IMAGE_CUBIN, cubin), HOIST_INVALID_ARGUMENT,
                     "CUDA_ERROR_NO_BINARY_FOR_GPU"));
  });
}

TEST_F(CudaPlugin, PassesOnTheCompilersWordsAboutPtx) {
  plugin.run([](Session& session, Device&) {
    std::string ptx(embedded::conform_ptx);
    EXPECT_TRUE(
        says(try_load(session, HOIST_IMAGE_PTX, "\xef\xbb\xbf" + ptx + '\0'), HOIST_OK, ""));
    ptx.replace(ptx.find(".version 6.0"), 12, ".version 9.0");
    const conformance::Reply reply = try_load(session, HOIST_IMAGE_PTX, ptx);
    EXPECT_TRUE(says(reply, HOIST_INVALID_ARGUMENT, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION (222)"));
    EXPECT_TRUE(says(reply, HOIST_INVALID_ARGUMENT, "ptxas fatal: Unsupported .version"));
  });
}

TEST_F(CudaPlugin, ChecksArgumentsWhereTheDriverKnowsTheParameters) {
  driver.set("version=12040");
  plugin.run([](Session& session, Device&) {
    AddKernel add(session, HOIST_IMAGE_PTX, embedded::conform_ptx);
    add.try_launch().ok("kernels", "kernel_launch");
    add.arguments[2].value_bytes = 2;
    EXPECT_TRUE(says(add.try_launch(), HOIST_INVALID_ARGUMENT, "argument 2 takes 4 bytes, not 2"));
    add.launch.argument_count = 3;
    EXPECT_TRUE(says(add.try_launch(), HOIST_INVALID_ARGUMENT, "takes 4 arguments, not 3"));
  });
}

// In processes of their own, because the stub would answer to the name libcuda.so.1 from then on.
TEST(CudaStub, HasEverySymbolThatThePluginAsksFor) {
  in_new_process([] {
    const cuda::Api api{plugin::Library({CUDA_STUB_FILE})};
    EXPECT_EQ(api.parameter_info != nullptr, CUDA_VERSION >= 12040);
  });
}

TEST(CudaStub, IsReportedAsUnavailableInSilence) {
  in_new_process([] {
    EXPECT_TRUE(says(Plugin("cuda", CUDA_STUB_FILE).try_start(), HOIST_UNAVAILABLE,
                     "CUDA_ERROR_STUB_LIBRARY (34): " CUDA_STUB_FILE " is the toolkit's stub"));
    // A library that the application has loaded is preferred to any other of that name.
    EXPECT_TRUE(says(Plugin("cuda", "").try_start(), HOIST_UNAVAILABLE, "the toolkit's stub"));
  });
}

}  // namespace
}  // namespace hoist::drivers
