// What the backend suite cannot know about the opencl plugin, on PoCL as it is.
#include <cstring>
#include <string_view>
#include <vector>

#include "drivers/command.hpp"
#include "drivers/opencl/fixture.hpp"

namespace hoist::drivers {
namespace {

using conformance::ask;
using conformance::Block;
using conformance::kibibyte;
using conformance::Reply;
using conformance::Stream;
using testing::HasSubstr;

// Saved as some editors do, with a byte order mark and CR LF.
constexpr std::string_view reverse_source =
    "\xEF\xBB\xBFkernel void reverse(global uchar* bytes, uchar addend, local uchar* shared) {\r\n"
    "  const size_t i = get_local_id(0);\r\n"
    "  shared[get_local_size(0) - 1 - i] = bytes[i];\r\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\r\n"
    "  bytes[i] = shared[i] + addend;\r\n"
    "}\r\n";

testing::AssertionResult refused(const conformance::Reply& reply, std::string_view words) {
  return says(reply, HOIST_INVALID_ARGUMENT, words);
}

class OpenCl : public OnPocl {
 protected:
  Reply load(std::string_view source) {
    Reply reply = ask(kernels.module_load, device.handle, std::uint32_t{HOIST_IMAGE_OPENCL_C},
                      source.data(), source.size(), &module);
    if (reply.status == HOIST_OK) {
      session->keep(module, [group = &kernels, handle = device.handle, loaded = module] {
        group->module_unload(handle, loaded);
      });
    }
    return reply;
  }

  Reply reverse(std::vector<hoist_argument> arguments, std::uint32_t items = 8,
                std::uint32_t shared_bytes = 8) {
    if (module == nullptr) load(reverse_source).ok("kernels", "module_load");
    hoist_kernel* kernel = nullptr;
    ask(kernels.kernel_find, device.handle, module, "reverse", &kernel).ok("kernels", "find");
    const auto count = static_cast<std::uint32_t>(arguments.size());
    const hoist_launch launch{sizeof launch, {1, 1, 1}, {items, 1, 1},
                              shared_bytes,  count,     arguments.data()};
    return ask(kernels.kernel_launch, device.handle, stream.handle, kernel, &launch);
  }

  Reply import_memory(cl_mem buffer, std::uint64_t bytes, Block& block) {
    Reply reply = ask(imports.memory_import, device.handle,
                      hoist_native{HOIST_NATIVE_CL_MEM, buffer}, bytes, &block.memory);
    if (reply.status == HOIST_OK) device.own(block);
    return reply;
  }

  /// Imports a new queue of the application's, which lets go of it at once.
  Reply import_queue(cl_context context, cl_command_queue_properties properties, Stream& imported) {
    cl_device_id id = nullptr;
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), &id, nullptr);
    const hoist_native native{HOIST_NATIVE_CL_QUEUE,
                              clCreateCommandQueue(context, id, properties, nullptr)};
    hoist_stream* handle = nullptr;
    Reply reply = ask(imports.stream_import, device.handle, native, &handle);
    if (reply.status == HOIST_OK) imported = device.own(handle, native);
    clReleaseCommandQueue(static_cast<cl_command_queue>(native.value));
    return reply;
  }

  static hoist_argument buffer(hoist_place place) { return {place, nullptr, 0}; }

  conformance::Device& device = start().device();
  const hoist_group_kernels& kernels = device.need<hoist_group_kernels>(HOIST_GROUP_KERNELS);
  const hoist_group_import& imports = device.need<hoist_group_import>(HOIST_GROUP_IMPORT);
  const Stream stream = device.create_stream();
  const std::uint8_t ten = 10;
  const hoist_argument addend{{}, &ten, sizeof ten};
  hoist_module* module = nullptr;
};

TEST_F(OnPocl, ThePluginLinksNoLoader) {
  const CommandResult result = run_command("ldd " + in_quotes(plugin_file("opencl")));
  EXPECT_THAT(result.output, testing::AllOf(HasSubstr("libc."), Not(HasSubstr("libOpenCL"))));
}

TEST_F(OnPocl, AMissingLoaderOrAnotherLibraryIsNamed) {
  use_library("libNoSuchOpenCL.so");
  EXPECT_TRUE(says(start_fails(), HOIST_UNAVAILABLE, "no OpenCL loader: libNoSuchOpenCL.so"));
  use_library("libm.so.6");
  EXPECT_TRUE(says(start_fails(), HOIST_UNAVAILABLE, "clGetPlatformIDs"));
}

TEST_F(OpenCl, EachProcessorDeviceIsSoftwareInTheHostsMemory) {
  ASSERT_EQ(session->device_count, 2);
  for (const std::uint32_t index : {0, 1}) {
    const hoist_device_info info = session->describe(index);
    EXPECT_EQ(info.flags, HOIST_DEVICE_SOFTWARE | HOIST_DEVICE_SHARES_HOST_MEMORY);
    EXPECT_STREQ(info.pci_address, "");
  }
}

// In PoCL, everything made in a context holds a reference to it.
TEST_F(OpenCl, ClosingADeviceReleasesAllThatWasMadeInItsContext) {
  cl_context context = context_of(stream);
  clRetainContext(context);
  const Block block = device.allocate(64 * kibibyte);
  const Stream follower = device.create_stream();
  stream.upload(block.at(), device.pinned(64 * kibibyte));
  reverse({buffer(block.at(device.info.alignment)), addend}).ok("kernels", "kernel_launch");
  follower.follow(stream, stream.mark());
  session.reset();
  // The driver's threads let go of their own references a little later.
  cl_uint references = 0;
  const auto end = std::chrono::steady_clock::now() + conformance::deadline;
  while (references != 1 && std::chrono::steady_clock::now() < end) {
    clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof references, &references, nullptr);
  }
  EXPECT_EQ(references, 1);
  clReleaseContext(context);
}

TEST_F(OpenCl, ASourceThatDoesNotBuildGivesTheCompilersLog) {
  EXPECT_TRUE(refused(load("kernel void broken(global int* out) { *out = never_declared; }"),
                      "never_declared"));
  EXPECT_TRUE(refused(load(""), "is empty"));
}

TEST_F(OpenCl, AKernelReachesAnOffsetInAnImportedSubBufferThroughAnImportedQueue) {
  const std::uint64_t step = device.info.alignment;
  std::vector<std::uint8_t> bytes(3 * step);
  std::memcpy(&bytes[2 * step], "\1\2\3\4\5\6\7\10", 8);
  std::vector<std::uint8_t> expected = bytes;
  std::memcpy(&expected[2 * step], "\22\21\20\17\16\15\14\13", 8);

  cl_mem whole =
      clCreateBuffer(context_of(stream), CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data(), nullptr);
  const cl_buffer_region region{step, 2 * step};
  cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
  Block outer;
  Block inner;
  Stream theirs;
  import_memory(whole, bytes.size(), outer).ok("import", "a buffer");
  import_memory(part, region.size, inner).ok("import", "a sub-buffer");
  import_queue(context_of(stream), 0, theirs).ok("import", "a queue");
  clReleaseMemObject(part);
  clReleaseMemObject(whole);

  reverse({buffer(inner.at(step)), addend}).ok("kernels", "kernel_launch");
  theirs.follow(stream, stream.mark());
  theirs.download(bytes, outer.at());
  theirs.finish();
  EXPECT_EQ(bytes, expected);
}

TEST_F(OpenCl, AWrongLaunchIsRefusedAndHarmsNothing) {
  const Block block = device.allocate(kibibyte);
  const hoist_argument good = buffer(block.at());
  const std::uint64_t number = 1;
  const hoist_argument wide{{}, &number, sizeof number};
  EXPECT_TRUE(refused(reverse({good}), "cannot launch reverse: it has 3 parameters"));
  EXPECT_TRUE(refused(reverse({wide, addend}), "parameter 0 takes a buffer"));
  EXPECT_TRUE(refused(reverse({good, good}), "parameter 1 takes a value"));
  EXPECT_TRUE(refused(reverse({good, addend, wide}, 8, 0), "parameter 2 takes shared memory"));
  EXPECT_TRUE(refused(reverse({good, wide}), "CL_INVALID_ARG_SIZE: argument 1"));
  EXPECT_TRUE(refused(reverse({buffer(block.at(4)), addend}), "offset 4 is not a multiple"));
  EXPECT_TRUE(refused(reverse({buffer(block.at(kibibyte)), addend}), "outside its buffer"));
  EXPECT_TRUE(refused(reverse({good, addend}, 0), "axis 0 has no items"));
  EXPECT_TRUE(refused(reverse({good, addend}, 1 << 30), "a group has at most"));
  EXPECT_TRUE(refused(reverse({good, addend}, 8, 1 << 30), "shared bytes"));
  reverse({good, addend}).ok("errors", "a launch after wrong ones");
  stream.finish();
}

TEST_F(OpenCl, ImportRefusesWhatTheDeviceCannotUse) {
  conformance::Device& other = session->other_device();
  Block block;
  const auto buffer_of = [](conformance::Device& owner) {
    return static_cast<cl_mem>(owner.allocate(100).native.value);
  };
  EXPECT_TRUE(refused(import_memory(buffer_of(other), 100, block), "another OpenCL context"));
  EXPECT_TRUE(refused(import_memory(buffer_of(device), 101, block), "has 100 bytes, not 101"));
  EXPECT_TRUE(refused(import_memory(nullptr, 1, block), "only as a cl_mem"));
  Stream imported;
  EXPECT_TRUE(
      refused(import_queue(context_of(other.create_stream()), 0, imported), "CL_QUEUE_CONTEXT"));
  EXPECT_TRUE(
      refused(import_queue(context_of(stream), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, imported),
              "out-of-order"));
}

TEST_F(OpenCl, AnImportedQueueWithoutProfilingHasNoTimestamps) {
  Stream imported;
  import_queue(context_of(stream), 0, imported).ok("import", "a queue");
  hoist_timestamp* timestamp = nullptr;
  EXPECT_TRUE(says(ask(device.need<hoist_group_timing>(HOIST_GROUP_TIMING).timestamp_record,
                       device.handle, imported.handle, &timestamp),
                   HOIST_UNSUPPORTED, "CL_QUEUE_PROFILING_ENABLE"));
}

}  // namespace
}  // namespace hoist::drivers
