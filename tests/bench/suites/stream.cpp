// How close a model twice the size of its budget comes to the bound, on a simulated link.
#include <hoist/hoist.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "block_checkpoint.hpp"
#include "row.hpp"

namespace hoist::bench {
namespace {

constexpr std::size_t blocks = 64;
constexpr std::uint64_t block_bytes = 4 * mib;
constexpr std::uint64_t model_bytes = blocks * block_bytes;
constexpr std::uint64_t budget = model_bytes / 2;
constexpr std::uint64_t bandwidth = 500'000'000;  // paced.c has the same

constexpr Seconds link_time{static_cast<double>(model_bytes - budget) / bandwidth};
constexpr Seconds compute_time = link_time;
constexpr Seconds bound = std::max(compute_time, link_time);

constexpr std::size_t warm_up_passes = 2;
constexpr std::size_t steady_passes = 11;

Seconds time_pass(const Model& model, const Stream& stream) {
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t block = 0; block < blocks; ++block) {
    const Lease lease = model.lease(block, stream);
    stream.occupy(compute_time / blocks);
  }
  stream.synchronize();
  return std::chrono::steady_clock::now() - start;
}

/// The median pass after the first ones, in a runtime of its own.
Seconds steady_pass(std::string_view backend, const Checkpoint& checkpoint,
                    const ModelOptions& options) {
  const Runtime runtime(Config()
                            .set("backends.sim.bandwidth", fmt::format("{}B/s", bandwidth))
                            .set("plugins.paths", PACED_FOLDER));
  const Device device = runtime.device(backend);
  const Stream stream = device.stream();
  const Model model = runtime.load(checkpoint, device, options);

  for (std::size_t pass = 0; pass < warm_up_passes; ++pass) time_pass(model, stream);
  std::vector<Seconds> passes(steady_passes);
  for (Seconds& pass : passes) pass = time_pass(model, stream);
  if (device.memory().peak_bytes > budget) throw std::runtime_error("the budget was exceeded");
  std::ranges::sort(passes);
  return passes[passes.size() / 2];
}

void run() {
  const BlockCheckpoint file(std::vector(blocks, block_bytes));
  const Checkpoint checkpoint = file.open();
  const Seconds planned = steady_pass("sim", checkpoint, {.memory = budget});
  // In a cycle LRU evicts each block before its next use, whatever the budget; so does room for
  // one.
  const Seconds on_use = steady_pass("sim", checkpoint, {.memory = block_bytes, .prefetch = false});
  const Seconds blocking = steady_pass("paced", checkpoint, {.memory = budget});

  const std::string name = fmt::format("stream {} x {}, half the model, {} (simulated)", blocks,
                                       format_size(block_bytes), format_bandwidth(bandwidth));
  print({name, planned, bound, "bound", "compute time equals link time"});
  print({name, planned, on_use, "load on use",
         fmt::format("the peer is {:.2f} x the bound", on_use / bound)});
  print({"the same on a blocking backend without pinning (simulated)", blocking, bound, "bound",
         "the core supplies the streams"});
}

}  // namespace
}  // namespace hoist::bench

int main() {
  try {
    hoist::bench::run();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stream: %s\n", error.what());
    return 1;
  }
}
