// Tensors in pieces on all the backends at once. A double's violation or leak fails the test.
#include <deque>

#include "drivers/double.hpp"
#include "drivers/opencl/fixture.hpp"
#include "support/shard_trials.hpp"

namespace hoist::drivers {
namespace {

using MixedVendors = OnPocl;

TEST_F(MixedVendors, PiecesAreSlicesAndGatherToTheSameBytes) {
  std::deque<Double> doubles;
  std::vector<std::string> settings{"backends.sim.devices=2", "backends.sim.peer=on"};
  std::vector<std::string> ids{"sim:0", "sim:1", "opencl:0", "opencl:1"};
  [[maybe_unused]] const auto add = [&](const std::string& backend, const std::string& file) {
    doubles.emplace_back(file);
    settings.push_back("backends." + backend + ".library=" + file);
    ids.insert(ids.end(), {backend + ":0", backend + ":1"});
  };
#ifdef CUDA_DOUBLE_FILE
  add("cuda", CUDA_DOUBLE_FILE);
#endif
#ifdef HIP6_DOUBLE_FILE
  add("rocm", HIP6_DOUBLE_FILE);
#endif
#ifdef LEVEL_ZERO_DOUBLE_FILE
  add("xpu", LEVEL_ZERO_DOUBLE_FILE);
#endif
  settings.emplace_back("transfers.chunk=64KiB");

  const Runtime runtime = testing_support::make_runtime(settings);
  std::vector<Device> devices;
  devices.reserve(ids.size());
  for (const std::string& id : ids) devices.push_back(runtime.device(id));
  testing_support::ShardTrials(runtime, devices).run(120);
}

}  // namespace
}  // namespace hoist::drivers
