// hoist-gpt2: an application with its own kernels, whose weights Hoist moves. See generate.cpp.
#include <hoist/hoist.hpp>

#include <chrono>
#include <cstdio>

#include "flags.hpp"
#include "generate.hpp"
#include "refuse.hpp"
#include "report.hpp"
#include "tokenizer.hpp"

namespace gpt2 {
namespace {

hoist::Config read_config(const Flags& flags) {
  hoist::Config config = hoist::Config::from_environment(flags.config);
  for (const std::string& setting : flags.settings) config.set(setting);
  return config;
}

/// The kernels here are host functions, which not every device can run.
std::vector<hoist::Device> choose_devices(const hoist::Runtime& runtime, const Flags& flags) {
  std::vector<hoist::Device> devices;
  devices.reserve(flags.devices.size());
  for (const std::string& id : flags.devices) devices.push_back(runtime.device(id));
  if (devices.empty()) devices = runtime.split_devices();
  if (devices.empty()) {
    const hoist::Device best = runtime.best_device();
    devices.push_back(best.capabilities().host_functions ? best : runtime.device("cpu"));
  }
  for (const hoist::Device& device : devices) {
    if (!device.capabilities().host_functions) {
      refuse(
          "{} cannot run host functions, which this example's kernels are; use --device cpu or sim",
          device.info().id);
    }
    if (flags.memory)
      device.set_budget(hoist::parse_size(*flags.memory, device.info().total_bytes));
  }
  return devices;
}

void run(const Flags& flags) {
  const Architecture model = read_architecture(flags.folder);
  const Tokenizer tokenizer(read_vocabulary(flags.folder, model.vocabulary));
  const hoist::Checkpoint checkpoint = hoist::Checkpoint::open(flags.folder);
  const Pass pass = describe_pass(model, checkpoint);
  Sequence sequence(model, tokenizer.encode(flags.prompt), flags.tokens);

  const hoist::Runtime runtime(read_config(flags));
  const std::vector<hoist::Device> devices = choose_devices(runtime, flags);

  const auto start = std::chrono::steady_clock::now();
  const hoist::SplitPlan plan = generate(runtime, devices, checkpoint, pass, sequence);
  const Report report{.prompt = flags.prompt,
                      .prompt_tokens = sequence.prompt(),
                      .continuation = tokenizer.decode(sequence.generated()),
                      .new_tokens = sequence.generated(),
                      .elapsed = std::chrono::steady_clock::now() - start,
                      .model_bytes = plan.model_bytes,
                      .stages = report_stages(plan, devices)};
  (flags.json ? print_json : print_text)(report);
}

int fail(const std::exception& error, int status) {
  std::fprintf(stderr, "hoist-gpt2: error: %s\n", hoist::printable(error.what()).c_str());
  return status;
}

}  // namespace
}  // namespace gpt2

int main(int argc, char** argv) {
  try {
    if (const auto flags = gpt2::parse_flags(argc, argv)) gpt2::run(*flags);
    return 0;
  } catch (const hoist::Error& error) {
    return gpt2::fail(error, error.is_bad_input() ? 2 : 1);
  } catch (const std::exception& error) {
    return gpt2::fail(error, 1);
  }
}
