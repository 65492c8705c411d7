// The peer: pinned copies straight on the plugin's hooks, of the least that a pass must move.
#include <array>
#include <utility>

#include "conformance/suite/session.hpp"
#include "measure.hpp"

namespace hoist::embedded {
extern const std::string_view conform_ptx, conform_hip, conform_opencl, conform_spirv, conform_wgsl;
}

namespace hoist::link_bench {
namespace {

using conformance::ask;
using conformance::Session;

/// Loads the suite's kernel in the first format that the device takes. Null if there is none.
hoist_kernel* load_kernel(Session& session, const hoist_group_kernels& group, Compute& compute) {
  const std::array<std::pair<std::uint32_t, std::string_view>, 5> images{
      {{HOIST_IMAGE_PTX, embedded::conform_ptx},
       {HOIST_IMAGE_HIP_SOURCE, embedded::conform_hip},
       {HOIST_IMAGE_OPENCL_C, embedded::conform_opencl},
       {HOIST_IMAGE_SPIRV, embedded::conform_spirv},
       {HOIST_IMAGE_WGSL, embedded::conform_wgsl}}};
  hoist_device* device = session.device().handle;
  for (const auto& [format, image] : images) {
    if (image.empty()) continue;
    hoist_module* module = nullptr;
    const auto reply = ask(group.module_load, device, format, image.data(), image.size(), &module);
    if (reply.status == HOIST_UNSUPPORTED) continue;
    reply.ok("kernels", "module_load");
    session.keep(module, [&group, device, module] { group.module_unload(device, module); });
    hoist_kernel* kernel = nullptr;
    ask(group.kernel_find, device, module, "conform_add", &kernel).ok("kernels", "kernel_find");
    compute.format = format;
    compute.image = image;
    return kernel;
  }
  return nullptr;
}

/// Sets `compute` to take about `wanted`, and returns what queues it; empty if nothing can.
std::function<void()> prepare_compute(Session& session, const conformance::Stream& stream,
                                      Seconds wanted, Compute& compute) {
  conformance::Device& device = session.device();
  if (const auto* group = device.find<hoist_group_occupy>(HOIST_GROUP_OCCUPY)) {
    compute.occupy = wanted;
    return [=, nanoseconds = static_cast<std::uint64_t>(wanted.count() * 1e9)] {
      ask(group->stream_occupy, stream.device, stream.handle, nanoseconds).ok("occupy", "occupy");
    };
  }
  const auto* group = device.find<hoist_group_kernels>(HOIST_GROUP_KERNELS);
  hoist_kernel* kernel = group != nullptr ? load_kernel(session, *group, compute) : nullptr;
  if (kernel == nullptr) return {};

  const auto queue = [=, &compute, in = device.allocate(Compute::bytes),
                      out = device.allocate(Compute::bytes)] {
    const std::uint32_t items = Compute::items;
    const std::array<hoist_argument, 4> arguments{
        {{in.at(), nullptr, 0}, {out.at(), nullptr, 0}, {{}, &items, 4}, {{}, &items, 4}}};
    const hoist_launch launch{
        sizeof launch,   {Compute::groups, 1, 1}, {Compute::group_size, 1, 1}, 0, 4,
        arguments.data()};
    for (unsigned i = 0; i < compute.launches; ++i) {
      ask(group->kernel_launch, stream.device, stream.handle, kernel, &launch)
          .ok("kernels", "kernel_launch");
    }
  };
  compute.launches = 16;
  const Seconds trial = best_time([&] {
    queue();
    stream.finish();
  });
  compute.launches = std::max(1U, static_cast<unsigned>(compute.launches * wanted / trial));
  return queue;
}

}  // namespace

Times measure_bare(const conformance::Target& target, const Workload& work, Compute& compute) {
  Session session(target);
  conformance::Device& device = session.device();
  const conformance::Stream copies = device.create_stream(HOIST_STREAM_TRANSFER);
  const conformance::Stream kernels = device.create_stream(HOIST_STREAM_COMPUTE);
  const conformance::Bytes host = device.pinned(work.half());
  const conformance::Block block = device.allocate(work.half());

  Times times;
  times.upload = times.pass = best_time([&] {
    copies.upload(block.at(), host);
    copies.finish();
  });
  times.download = best_time([&] {
    copies.download(host, block.at());
    copies.finish();
  });

  const auto layer =
      prepare_compute(session, kernels, times.pass / static_cast<double>(work.layers), compute);
  if (!layer) return times;
  const auto all_layers = [&] {
    for (std::uint64_t i = 0; i < work.layers; ++i) layer();
    kernels.finish();
  };
  times.compute = best_time(all_layers);
  times.together = best_time([&] {
    copies.upload(block.at(), host);
    const std::uint64_t copied = copies.mark();
    all_layers();
    copies.reach(copied);
  });
  return times;
}

}  // namespace hoist::link_bench
