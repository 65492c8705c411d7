// The webgpu plugin on wgpu-native and lavapipe: the backend suite, and what it cannot know.
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "drivers/reply.hpp"
#include "drivers/suite.hpp"
#include "drivers/webgpu/relay.hpp"
#include "hoist/plugin/library.hpp"
#include "suite/session.hpp"

#ifdef __SANITIZE_THREAD__
extern "C" [[gnu::visibility("default"), gnu::no_sanitize_thread]] const char*
__tsan_default_options() {
  return "suppressions='" SUPPRESSIONS_FILE "'";
}
#endif

namespace hoist::drivers {
namespace {

using conformance::ask;
using conformance::Block;
using conformance::Bytes;
using conformance::mebibyte;
using conformance::Reply;
using conformance::Stream;

void use_lavapipe() { setenv("VK_ICD_FILENAMES", LAVAPIPE, 1); }

// Three cases need a device that can be held or lost. They run below.
const bool added = add_suite({.label = "WebGpuSuite",
                              .plugin = "webgpu",
                              .options = {{"library", WGPU_RELAY_FILE}},
                              .skips = {"allocate_recovers",
                                        "cache_or_free",
                                        "call_",
                                        "copy_reaches",
                                        "decode_",
                                        "lowrank_",
                                        "strided_",
                                        "copy_takes_odd_pieces_of_pinned",
                                        "follow_does_not_block",
                                        "follow_spans",
                                        "import_",
                                        "lost_",
                                        "occupy_",
                                        "peer_",
                                        "pin_",
                                        "query_",
                                        "register_",
                                        "timing_",
                                        "unified_",
                                        "wait_lasts"},
                              .device = 0,
                              .prepare = use_lavapipe});

std::span<std::uint32_t> words_of(Bytes bytes) {
  return {reinterpret_cast<std::uint32_t*>(bytes.data()), bytes.size() / 4};
}

class WebGpu : public testing::Test {
 protected:
  WebGpu() { use_lavapipe(); }
  ~WebGpu() override {
    relay.major_version = 0;
    relay.is_full = false;
  }

  Reply try_start(const char* library) {
    const conformance::Host other(conformance::Host::Options{{"library", library}});
    hoist_backend* backend = nullptr;
    std::uint32_t count = 0;
    return ask(target.plugin->backend_start, other.get(), &backend, &count);
  }

  conformance::Device& open() { return session.emplace(target).device(); }

  const hoist_group_kernels& kernels() {
    return session->device().need<hoist_group_kernels>(HOIST_GROUP_KERNELS);
  }
  Reply try_load(std::string_view source) {
    hoist_device* device = session->device().handle;
    Reply reply =
        ask(kernels().module_load, device, HOIST_IMAGE_WGSL, source.data(), source.size(), &module);
    if (reply.status == HOIST_OK) {
      session->keep(module, [device, unload = kernels().module_unload, loaded = module] {
        unload(device, loaded);
      });
    }
    return reply;
  }
  Reply try_find(const char* name) {
    return ask(kernels().kernel_find, session->device().handle, module, name, &kernel);
  }

  void convert(const Stream& stream, const hoist_conversion& conversion) {
    const auto& group = session->device().need<hoist_group_convert>(HOIST_GROUP_CONVERT);
    ask(group.convert_run, stream.device, stream.handle, &conversion).ok("convert", "convert_run");
  }

  Relay& relay = *plugin::Library({WGPU_RELAY_FILE}).require<Relay*>("wgpu_relay");
  const conformance::Host host{conformance::Host::Options{{"library", WGPU_RELAY_FILE}}};
  const conformance::Target target{.plugin = conformance::load_plugin(plugin_file("webgpu")),
                                   .host = host.get(),
                                   .device = 0,
                                   .hold_all_streams = relay.hold,
                                   .lose_device = relay.lose_device};
  std::optional<conformance::Session> session;
  hoist_module* module = nullptr;
  hoist_kernel* kernel = nullptr;
};

TEST_F(WebGpu, PassesTheCasesThatHoldOrLoseTheDevice) {
  int passed = 0;
  for (const conformance::Case& tested : conformance::cases()) {
    for (const char* start : {"wait_lasts", "follow_does_not_block", "lost_"}) {
      if (!tested.name.starts_with(start)) continue;
      const conformance::Result result = tested.run(target);
      EXPECT_EQ(result.reason, "") << tested.name;
      passed += result.verdict == conformance::Verdict::passed ? 1 : 0;
    }
  }
  EXPECT_GE(passed, 3);
}

TEST_F(WebGpu, RefusesALibraryThatIsMissingForeignOrOfAnotherVersion) {
  EXPECT_TRUE(says(try_start("/no/such/wgpu.so"), HOIST_UNAVAILABLE, "/no/such/wgpu.so"));
  EXPECT_TRUE(says(try_start("libm.so.6"), HOIST_UNAVAILABLE, "wgpuGetVersion"));
  relay.major_version = 29;
  EXPECT_TRUE(says(try_start(WGPU_RELAY_FILE), HOIST_UNAVAILABLE, "29, but the plugin needs 27"));
}

TEST_F(WebGpu, ListsLavapipeOnceAsSoftwareAndLeavesTheEnvironmentAlone) {
  const std::string path = LAVAPIPE;
  const std::string twice = path + ":/." + path;
  setenv("VK_ICD_FILENAMES", twice.c_str(), 1);
  unsetenv("NODEVICE_SELECT");
  const hoist_device_info info = open().info;
  EXPECT_EQ(session->device_count, 1U);
  EXPECT_EQ(info.flags, HOIST_DEVICE_SOFTWARE | HOIST_DEVICE_SHARES_HOST_MEMORY);
  EXPECT_TRUE(std::string_view(info.name).starts_with("llvmpipe")) << info.name;
  EXPECT_EQ(std::getenv("NODEVICE_SELECT"), nullptr);
}

TEST_F(WebGpu, RecoversFromAFullDevice) {
  conformance::Device& device = open();
  const Stream stream = device.create_stream();
  const Block block = device.allocate(64);
  const Bytes bytes = device.pageable(64);
  relay.is_full = true;
  Block other;
  EXPECT_TRUE(
      says(ask(device.plugin.memory_allocate, device.handle, 64U, &other.memory, &other.native),
           HOIST_OUT_OF_MEMORY, "Out of Memory"));
  EXPECT_TRUE(says(ask(device.plugin.copy_to_device, device.handle, stream.handle, block.at(),
                       bytes.data(), bytes.size()),
                   HOIST_OUT_OF_MEMORY, "Out of Memory"));
  relay.is_full = false;
  device.check_usable("errors", "after running out of memory");
}

TEST_F(WebGpu, StreamsWriteNeighbouringBytesOfOneWordAtOnce) {
  conformance::Device& device = open();
  const Bytes sent = device.pageable(64, 1);
  const Bytes back = device.pageable(64);
  const Block source = device.allocate(64);
  const Block block = device.allocate(64);
  const Stream main = device.create_stream();
  main.upload(source.at(), sent);
  main.finish();
  conformance::in_parallel(4, [&](unsigned thread) {
    const Stream stream = device.create_stream();
    for (std::uint64_t at = thread; at < sent.size(); at += 4) {
      if (thread % 2 == 0) {
        stream.upload(block.at(at), sent.subspan(at, 1));
      } else {
        stream.copy(block.at(at), source.at(at), 1);
      }
    }
    stream.finish();
  });
  main.download(back, block.at());
  main.finish();
  EXPECT_TRUE(std::ranges::equal(back, sent));
}

TEST_F(WebGpu, MovesAndConvertsInPiecesBeyondTheLargestBinding) {
  conformance::Device& device = open();
  constexpr std::uint64_t count = 8 * mebibyte + 3;
  const std::uint64_t far = device.info.max_binding_bytes;
  const Stream stream = device.create_stream();
  const Block block = device.allocate(far + 4 * count);
  const Bytes sent = device.pageable(2 * count, 1);
  const Bytes back = device.pageable(4 * count);
  stream.upload(block.at(1), sent);
  stream.copy(block.at(3 * count + 1), block.at(1), sent.size());
  convert(stream, {sizeof(hoist_conversion), HOIST_DTYPE_F32, HOIST_DTYPE_BF16, 1,
                   block.at(far - 4), block.at(3 * count + 1), count});
  stream.download(back, block.at(far - 4));
  stream.finish();
  const auto* narrow = reinterpret_cast<const std::uint16_t*>(sent.data());
  const std::uint32_t* wide = words_of(back).data();
  std::uint64_t right = 0;
  while (right < count && wide[right] == std::uint32_t{narrow[right]} << 16) ++right;
  EXPECT_EQ(right, count);
}

TEST_F(WebGpu, ScalesAsTheProcessorMultiplies) {
  conformance::Device& device = open();
  constexpr std::uint64_t bytes = mebibyte / 4;
  const Stream stream = device.create_stream();
  const Block block = device.allocate(2 * bytes);
  const Bytes sent = device.pageable(bytes, 1);
  const Bytes back = device.pageable(bytes);
  stream.upload(block.at(), sent);
  for (const float scale : {1.5F, 0x1.fffffep0F, -0x1.234568p-100F, 0x1.8p-140F, 3e38F, 0.0F}) {
    convert(stream, {sizeof(hoist_conversion), HOIST_DTYPE_F32, HOIST_DTYPE_F32, scale,
                     block.at(bytes), block.at(), bytes / 4});
    stream.download(back, block.at(bytes));
    stream.finish();
    EXPECT_TRUE(std::ranges::equal(words_of(sent), words_of(back), [&](auto given, auto made) {
      const float product = std::bit_cast<float>(given) * scale;
      return std::isnan(product) ? std::isnan(std::bit_cast<float>(made))
                                 : std::bit_cast<std::uint32_t>(product) == made;
    })) << scale;
  }
}

TEST_F(WebGpu, SaysWhatIsWrongWithSourceAndNames) {
  open();
  EXPECT_TRUE(says(try_load("fn f() { missing(); }"), HOIST_INVALID_ARGUMENT, "missing"));
  for (const std::string_view text : {"", "// caf\xe9", "// \xc0\x80", "// \xed\xa0\x80"}) {
    EXPECT_TRUE(says(try_load(text), HOIST_INVALID_ARGUMENT, "UTF-8"));
  }
  const Reply saved = try_load("\xef\xbb\xbf// café\r\n@compute @workgroup_size(8) fn fixed() {}");
  ASSERT_EQ(saved.text, "");
  EXPECT_EQ(try_find("fixed").text, "");
  EXPECT_TRUE(says(try_find("other"), HOIST_INVALID_ARGUMENT, "other"));
  EXPECT_TRUE(says(try_find("\xff"), HOIST_INVALID_ARGUMENT, "UTF-8"));
}

// Argument 1 is not used.
constexpr std::string_view reverse_source = R"(
  struct Line { factor: u32, addend: u32 }
  @group(0) @binding(0) var<storage, read_write> numbers: array<u32>;
  @group(0) @binding(2) var<uniform> line: Line;
  override group_size_x: u32;
  override shared_bytes: u32;
  var<workgroup> held: array<u32, shared_bytes / 4>;

  @compute @workgroup_size(group_size_x)
  fn reverse(@builtin(local_invocation_index) i: u32) {
    held[i] = numbers[i];
    workgroupBarrier();
    numbers[i] = held[group_size_x - 1 - i] * line.factor + line.addend;
  })";

TEST_F(WebGpu, RefusesBadLaunchesAndThenRunsAGoodOne) {
  conformance::Device& device = open();
  ASSERT_EQ(try_load(reverse_source).text, "");
  ASSERT_EQ(try_find("reverse").text, "");
  const Stream stream = device.create_stream();
  const Block block = device.allocate(400);
  const Bytes sent = device.pageable(400, 1);
  const Bytes back = device.pageable(400);
  stream.upload(block.at(), sent);

  const std::array<std::uint32_t, 2> line{3, 7};
  std::array<hoist_argument, 3> arguments{};
  hoist_launch launch{};
  const auto launch_after = [&](const std::function<void()>& change) {
    arguments = {{{block.at(), nullptr, 0}, {block.at(), nullptr, 0}, {{}, &line, sizeof line}}};
    launch = {sizeof launch, {1, 1, 1}, {100, 1, 1}, 400, 3, arguments.data()};
    change();
    return ask(kernels().kernel_launch, device.handle, stream.handle, kernel, &launch);
  };
  const auto refused = [&](std::string_view words, const std::function<void()>& change) {
    return says(launch_after(change), HOIST_INVALID_ARGUMENT, words);
  };
  EXPECT_TRUE(refused("width is 0", [&] { launch.group_size[0] = 0; }));
  EXPECT_TRUE(refused("size is 10000", [&] { launch.group_size[1] = 100; }));
  EXPECT_TRUE(refused("65535", [&] { launch.groups[1] = 70'000; }));
  EXPECT_TRUE(refused("shared_bytes", [&] { launch.shared_bytes = 1 << 30; }));
  EXPECT_TRUE(refused("shared_bytes", [&] { launch.shared_bytes = 0; }));
  EXPECT_TRUE(refused("offset 2", [&] { arguments[0].place.offset = 2; }));
  EXPECT_TRUE(refused("offset 4096", [&] { arguments[0].place.offset = 4096; }));
  EXPECT_TRUE(refused("1048576 bytes", [&] { arguments[2].value_bytes = mebibyte; }));
  EXPECT_TRUE(refused("binding: 2", [&] { launch.argument_count = 2; }));
  EXPECT_TRUE(refused("binding: 0", [&] { arguments[0] = arguments[2]; }));

  ASSERT_EQ(launch_after([] {}).text, "");
  stream.download(back, block.at());
  stream.finish();
  for (std::size_t index = 0; index < 100; ++index) {
    ASSERT_EQ(words_of(back)[index], words_of(sent)[99 - index] * 3 + 7) << index;
  }
}

}  // namespace
}  // namespace hoist::drivers
