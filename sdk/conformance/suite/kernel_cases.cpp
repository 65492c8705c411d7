// The application's kernels, tried with images/add.* in every format that the device takes.
#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "session.hpp"

namespace hoist::embedded {
extern const std::string_view conform_ptx, conform_hip, conform_opencl, conform_spirv, conform_wgsl;
}

namespace hoist::conformance {
namespace {

struct Loaded {
  std::uint32_t format;
  hoist_module* module;
};

const hoist_group_kernels& kernels(const Device& device) {
  return device.need<hoist_group_kernels>(HOIST_GROUP_KERNELS);
}

Reply try_load(Session& session, std::uint32_t format, std::string_view image,
               hoist_module** module) {
  Device& device = session.device();
  const hoist_group_kernels& group = kernels(device);
  // No NUL follows the image, and it is spoilt as soon as the call returns.
  const Bytes copy = device.pageable(image.size() + 64, 1);
  std::memcpy(copy.data(), image.data(), image.size());
  Reply reply = ask(group.module_load, device.handle, format, copy.data(), image.size(), module);
  fill(copy, 2);
  if (reply.status == HOIST_OK) {
    session.keep(*module, [&, loaded = *module] { group.module_unload(device.handle, loaded); });
  }
  return reply;
}

std::vector<Loaded> load_all(Session& session) {
  const std::array<std::pair<std::uint32_t, std::string_view>, 5> images{
      {{HOIST_IMAGE_PTX, embedded::conform_ptx},
       {HOIST_IMAGE_HIP_SOURCE, embedded::conform_hip},
       {HOIST_IMAGE_SPIRV, embedded::conform_spirv},
       {HOIST_IMAGE_OPENCL_C, embedded::conform_opencl},
       {HOIST_IMAGE_WGSL, embedded::conform_wgsl}}};
  std::vector<Loaded> loaded;
  for (const auto& [format, image] : images) {
    if (image.empty()) continue;
    hoist_module* module = nullptr;
    const Reply reply = try_load(session, format, image, &module);
    if (reply.status == HOIST_UNSUPPORTED) continue;
    reply.ok("kernels", "module_load of format " + std::to_string(format));
    loaded.push_back({format, module});
  }
  if (loaded.empty()) skip("the suite has no image in a format that the device takes");
  return loaded;
}

hoist_kernel* find_add(const Device& device, hoist_module* module) {
  hoist_kernel* kernel = nullptr;
  ask(kernels(device).kernel_find, device.handle, module, "conform_add", &kernel)
      .ok("kernels", "kernel_find");
  return kernel;
}

using Axes = std::array<std::uint32_t, 3>;

/// Adds twice, through a scratch range, to all but the last few of the items that are launched.
void check_add(Device& device, const Stream& stream, hoist_kernel* kernel, Axes groups, Axes size,
               std::uint32_t addend, std::string_view rule) {
  const std::uint32_t count = groups[0] * groups[1] * groups[2] * size[0] * size[1] * size[2] - 3;
  const std::uint64_t alignment = std::max<std::uint64_t>(device.info.alignment, 4);
  const std::uint64_t stride = ((count + 3) * 4 / alignment + 1) * alignment;
  const Block block = device.allocate(3 * stride);
  const Bytes data = device.pinned(3 * stride, addend);
  const Bytes back = device.pinned(3 * stride);
  stream.upload(block.at(), data);
  for (const std::uint64_t from : {std::uint64_t{0}, stride}) {
    std::uint32_t lent = addend;
    const std::array<hoist_argument, 4> arguments{{{block.at(from), nullptr, 0},
                                                   {block.at(from + stride), nullptr, 0},
                                                   {{}, &lent, sizeof lent},
                                                   {{}, &count, sizeof count}}};
    struct {
      hoist_launch launch;
      std::uint64_t later_field;
    } longer{{}, UINT64_MAX};
    hoist_launch& launch = longer.launch;
    launch.struct_size = from == 0 ? sizeof launch : sizeof longer;
    std::ranges::copy(groups, launch.groups);
    std::ranges::copy(size, launch.group_size);
    launch.argument_count = arguments.size();
    launch.arguments = arguments.data();
    ask(kernels(device).kernel_launch, device.handle, stream.handle, kernel, &launch)
        .ok(from == 0 ? "kernels" : "growth", "kernel_launch");
    *static_cast<volatile std::uint32_t*>(&lent) = 0;
  }
  stream.download(back, block.at());
  stream.finish();
  for (std::uint64_t offset = 0; offset < 2 * stride; offset += 4) {
    if (offset % stride >= count * 4) continue;
    std::uint32_t word = 0;
    std::memcpy(&word, &data[offset], 4);
    word += addend;
    std::memcpy(&data[offset + stride], &word, 4);
  }
  require_equal(back, data, rule, "the kernel's output");
}

void kernels_run_in_order_on_every_kind_of_stream(const Target& target) {
  Session session(target);
  Device& device = session.device();
  for (const Loaded& loaded : load_all(session)) {
    hoist_kernel* kernel = find_add(device, loaded.module);
    for (const std::uint32_t purpose : {HOIST_STREAM_COMPUTE, HOIST_STREAM_TRANSFER}) {
      const Stream stream = device.create_stream(purpose);
      device.delay(stream);
      check_add(device, stream, kernel, {301, 1, 1}, {64, 1, 1}, 7, "kernels");
      check_add(device, stream, kernel, {2, 3, 5}, {8, 4, 2}, 11, "kernels");
    }
  }
}

void kernels_refuse_bad_images_and_names(const Target& target) {
  Session session(target);
  Device& device = session.device();
  constexpr std::string_view nonsense = "This is no kernel, in any language or format....";
  hoist_module* module = nullptr;
  try_load(session, 0x7fff, nonsense, &module)
      .is(HOIST_UNSUPPORTED, "kernels", "module_load of an unknown format");
  for (const Loaded& loaded : load_all(session)) {
    try_load(session, loaded.format, nonsense, &module)
        .is(HOIST_INVALID_ARGUMENT, "kernels", "module_load of nonsense");
    hoist_kernel* kernel = nullptr;
    ask(kernels(device).kernel_find, device.handle, loaded.module, "no_such_kernel", &kernel)
        .is(HOIST_INVALID_ARGUMENT, "kernels", "kernel_find of an unknown name");
    check_add(device, device.create_stream(), find_add(device, loaded.module), {1, 1, 1},
              {32, 1, 1}, 1, "errors");
  }
}

void kernels_launch_from_many_threads(const Target& target) {
  Session session(target);
  Device& device = session.device();
  hoist_module* module = load_all(session).front().module;
  in_parallel(6, [&](unsigned thread) {
    const Stream stream = device.create_stream();
    hoist_kernel* kernel = find_add(device, module);
    for (unsigned round = 1; round <= 8; ++round) {
      check_add(device, stream, kernel, {round, 1, 1}, {8 * (thread + 1), 1, 1},
                100 * thread + round, "threads");
    }
  });
}

}  // namespace

std::span<const Case> kernel_cases() {
  static constexpr std::array all{HOIST_CASE(kernels_run_in_order_on_every_kind_of_stream),
                                  HOIST_CASE(kernels_refuse_bad_images_and_names),
                                  HOIST_CASE(kernels_launch_from_many_threads)};
  return all;
}

}  // namespace hoist::conformance
