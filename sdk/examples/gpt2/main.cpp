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
hoist::Device choose_device(const hoist::Runtime& runtime, const Flags& flags) {
  hoist::Device device = flags.device ? runtime.device(*flags.device) : runtime.best_device();
  if (device.capabilities().host_functions) return device;
  if (!flags.device) return runtime.device("cpu");
  refuse("{} cannot run host functions, which this example's kernels are; use --device cpu or sim",
         device.info().id);
}

void run(const Flags& flags) {
  const Architecture model = read_architecture(flags.folder);
  const Tokenizer tokenizer(read_vocabulary(flags.folder, model.vocabulary));
  const hoist::Checkpoint checkpoint = hoist::Checkpoint::open(flags.folder);
  const Pass pass = describe_pass(model, checkpoint);
  Sequence sequence(model, tokenizer.encode(flags.prompt), flags.tokens);

  const hoist::Runtime runtime(read_config(flags));
  const hoist::Device device = choose_device(runtime, flags);
  if (flags.memory) device.set_budget(hoist::parse_size(*flags.memory, device.info().total_bytes));

  const auto start = std::chrono::steady_clock::now();
  const hoist::Plan plan = generate(runtime, device, checkpoint, pass, sequence);
  const Report report{.prompt = flags.prompt,
                      .prompt_tokens = sequence.prompt(),
                      .continuation = tokenizer.decode(sequence.generated()),
                      .new_tokens = sequence.generated(),
                      .elapsed = std::chrono::steady_clock::now() - start,
                      .device = device.info(),
                      .plan = plan,
                      .peak_bytes = device.memory().peak_bytes};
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
