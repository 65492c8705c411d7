// Hoist's side: copies of ordinary host memory, and passes within a budget of half the model.
#include <span>
#include <vector>

#include "hoist/hoist.hpp"
#include "measure.hpp"

namespace hoist::link_bench {
namespace {

Times measure_copies(const Runtime& runtime, const Device& device, std::uint64_t bytes) {
  std::vector<std::byte> host(bytes, std::byte{1});
  const Buffer buffer = device.allocate(bytes);
  return {.upload = best_time([&] { runtime.copy(std::span(host), buffer).wait(); }),
          .download = best_time([&] { runtime.copy(buffer, std::span(host)).wait(); })};
}

/// What queues one layer's compute.
std::function<void()> prepare_compute(const Device& device, const Compute& compute) {
  const Stream stream = device.stream();
  if (compute.launches == 0) return [=] { stream.occupy(compute.occupy); };
  const Kernel kernel = device
                            .load_module(static_cast<ImageFormat>(compute.format),
                                         std::as_bytes(std::span(compute.image)))
                            .kernel("conform_add");
  const std::vector<Argument> arguments{device.allocate(Compute::bytes),
                                        device.allocate(Compute::bytes), Compute::items,
                                        Compute::items};
  return [=] {
    for (unsigned i = 0; i < compute.launches; ++i) {
      stream.launch(kernel, {{Compute::groups, 1, 1}, {Compute::group_size, 1, 1}}, arguments);
    }
  };
}

}  // namespace

Times measure_hoist(const std::string& device_id, const Workload& work, const Compute& compute) {
  const Runtime runtime;
  const Device device = runtime.device(device_id);
  const Stream stream = device.stream();
  Times times = measure_copies(runtime, device, work.half());

  // Several passes are timed as one, since each begins the transfers of the next.
  const auto time_pass = [&](const std::function<void()>& layer) {
    constexpr int passes = 4;
    const Model model =
        runtime.load(Checkpoint::open(work.checkpoint), device, {.memory = work.half()});
    const Seconds all = best_time([&] {
      for (std::uint64_t i = 0; i < passes * work.layers; ++i) {
        const Lease lease = model.lease(i % work.layers, stream);
        layer();
      }
      stream.synchronize();
    });
    return all / passes;
  };
  times.pass = time_pass([] {});
  if (!compute.exists()) return times;

  const auto layer = prepare_compute(device, compute);
  times.compute = best_time([&] {
    for (std::uint64_t i = 0; i < work.layers; ++i) layer();
    stream.synchronize();
  });
  times.together = time_pass(layer);
  return times;
}

}  // namespace hoist::link_bench
