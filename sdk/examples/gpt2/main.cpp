// hoist-gpt2: an application with its own kernels, whose weights Hoist moves. See generate.cpp.
#include <hoist/hoist.hpp>

#include <chrono>
#include <cstdio>
#include <utility>

#include "flags.hpp"
#include "generate.hpp"
#include "refuse.hpp"
#include "report.hpp"
#include "tokenizer.hpp"

#ifdef WITH_MPI
#include "ranks.hpp"
#endif

namespace gpt2 {
namespace {

using Clock = std::chrono::steady_clock;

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
  }
  return devices;
}

std::vector<hoist::Device> with_budgets(std::vector<hoist::Device> devices, const Flags& flags) {
  if (!flags.memory) return devices;
  for (const hoist::Device& device : devices) {
    device.set_budget(hoist::parse_size(*flags.memory, device.info().total_bytes));
  }
  return devices;
}

/// The model's files, read and checked, and the text to continue.
struct Task {
  explicit Task(const Flags& flags)
      : model(read_architecture(flags.folder)),
        tokenizer(read_vocabulary(flags.folder, model.vocabulary)),
        checkpoint(hoist::Checkpoint::open(flags.folder)),
        pass(describe_pass(model, checkpoint)),
        sequence(model, tokenizer.encode(flags.prompt), flags.tokens) {}

  Architecture model;
  Tokenizer tokenizer;
  hoist::Checkpoint checkpoint;
  Pass pass;
  Sequence sequence;
};

void print(const Flags& flags, const Task& task, Clock::time_point start, std::uint64_t model_bytes,
           std::vector<StageReport> stages) {
  const Report report{.prompt = flags.prompt,
                      .prompt_tokens = task.sequence.prompt(),
                      .continuation = task.tokenizer.decode(task.sequence.generated()),
                      .new_tokens = task.sequence.generated(),
                      .elapsed = Clock::now() - start,
                      .model_bytes = model_bytes,
                      .stages = std::move(stages)};
  (flags.json ? print_json : print_text)(report);
}

void run_alone(const Flags& flags) {
  Task task(flags);
  const hoist::Runtime runtime(read_config(flags));
  const std::vector<hoist::Device> devices = with_budgets(choose_devices(runtime, flags), flags);

  const auto start = Clock::now();
  const hoist::SplitPlan plan =
      generate(runtime, devices, task.checkpoint, task.pass, task.sequence);
  print(flags, task, start, plan.model_bytes, report_stages(plan, devices));
}

#ifdef WITH_MPI
/// What goes wrong inside the job is thrown on every rank.
void run_as_rank(const Flags& flags) {
  const hoist::Runtime runtime(read_config(flags));
  hoist::mpi::run(runtime, [&](const hoist::mpi::Job& job) {
    Task task(flags);
    const auto devices = job.share_out(with_budgets(choose_devices(runtime, flags), flags));

    const auto start = Clock::now();
    const hoist::mpi::Portion portion =
        generate(job, devices, task.checkpoint, task.pass, task.sequence);
    std::vector<StageReport> stages = report_stages(job, portion, devices);
    if (job.rank() == 0) print(flags, task, start, portion.model_bytes, std::move(stages));
  });
}
#endif

void run(const Flags& flags) {
#ifdef WITH_MPI
  if (hoist::mpi::is_launched()) return run_as_rank(flags);
#endif
  run_alone(flags);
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
