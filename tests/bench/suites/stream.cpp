// How close models larger than their budget come to the bound, on a simulated link.
#include <hoist/hoist.hpp>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "block_checkpoint.hpp"
#include "row.hpp"
#include "stream_pipelines.hpp"
#include "stream_policies.hpp"

namespace hoist::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t warm_up_passes = 3;
constexpr std::size_t steady_passes = 5;
constexpr double slow_link = 500e6;  // paced.c has the same

Seconds time_pass(const Model& model, const Stream& stream, const StreamCase& job) {
  const auto start = Clock::now();
  for (std::size_t block = 0; block < job.blocks.size(); ++block) {
    const Lease lease = model.lease(block, stream);
    stream.occupy(job.compute_of(block));
  }
  stream.synchronize();
  return Clock::now() - start;
}

struct Outcome {
  Seconds pass;       ///< the median after the first ones
  Seconds predicted;  ///< beforehand, given the compute time
};

enum class Tracing : bool { off, on };

/// The model is told neither the order nor the compute time.
Outcome run_hoist(const Config& config, std::string_view backend, const Checkpoint& checkpoint,
                  const StreamCase& job, Tracing tracing = Tracing::off) {
  const Runtime runtime(config);
  if (tracing == Tracing::on) runtime.start_trace();
  const Device device = runtime.device(backend);
  const Stream stream = device.stream();
  device.set_budget(job.budget());
  const Plan plan = runtime.plan(checkpoint, device, {.compute_time = job.compute()});
  const Model model = runtime.load(checkpoint, device);

  for (std::size_t pass = 0; pass < warm_up_passes; ++pass) time_pass(model, stream, job);
  std::vector<Seconds> passes(steady_passes);
  for (Seconds& pass : passes) pass = time_pass(model, stream, job);
  if (device.memory().peak_bytes > job.budget())
    throw std::runtime_error("the budget was exceeded");
  if (runtime.stop_trace().dropped > 0) throw std::runtime_error("the trace is incomplete");
  std::ranges::sort(passes);
  return {passes[passes.size() / 2], plan.predicted};
}

void report(const std::string& name, const StreamCase& job, const Outcome& outcome) {
  print({name, outcome.pass, job.bound(), "bound"});
  print({name, outcome.pass, outcome.predicted, "prediction"});
}

void report_traced(const std::string& name, const Outcome& traced, const Outcome& untraced) {
  print({name + ", traced", traced.pass, untraced.pass, "not traced"});
}

/// The other policies hardly use the processor, so all of theirs run at once, and ours alone.
void compare(std::string_view model, const std::vector<StreamCase>& jobs) {
  std::vector<std::future<Seconds>> peers;
  for (const StreamCase& job : jobs) {
    for (const Policy& policy : policies) {
      peers.push_back(std::async(std::launch::async, run_policy, policy, job));
    }
  }
  for (const auto& peer : peers) peer.wait();

  const BlockCheckpoint file(jobs.front().blocks);
  auto peer = peers.begin();
  for (const StreamCase& job : jobs) {
    const std::string name = fmt::format("{}, {:.0f}% held, compute {} x link (simulated)", model,
                                         100 * job.held, job.balance);
    const Outcome outcome = run_hoist(job.config(), "sim", file.open(), job);
    report(name, job, outcome);
    if (job.held == 0.75 && job.balance == 1) {
      report_traced(name, run_hoist(job.config(), "sim", file.open(), job, Tracing::on), outcome);
    }
    for (const Policy& policy : policies) {
      const Seconds time = (peer++)->get();
      print({name, outcome.pass, time, policy.name,
             fmt::format("the peer is {:.2f} x the bound", time / job.bound())});
    }
  }
}

/// Blocks in memory that nobody touches, so that they may be larger than the RAM.
Checkpoint untouched(std::size_t blocks, std::uint64_t bytes) {
  const std::uint64_t total = blocks * bytes;
  void* first = mmap(nullptr, total, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (first == MAP_FAILED)
    throw std::runtime_error(fmt::format("cannot map {}", format_size(total)));
  std::vector<MemoryTensor> tensors;
  tensors.reserve(blocks);
  for (std::size_t block = 0; block < blocks; ++block) {
    tensors.push_back({fmt::format("h.{}.weight", block),
                       DType::u8,
                       {bytes},
                       {static_cast<const std::byte*>(first) + block * bytes, bytes}});
  }
  return Checkpoint::from_memory(
      std::move(tensors),
      std::shared_ptr<void>(first, [total](void* mapped) { munmap(mapped, total); }));
}

void fast_link() {
  const StreamCase job{std::vector(1000, 16 * mib), 0.5, 1, 25e9};
  const Config config = job.config()
                            .set("backends.sim.copy=false")
                            .set("backends.sim.memory=16GiB")
                            .set("host.pinned=16GiB");
  const Checkpoint checkpoint = untouched(1000, 16 * mib);
  const std::string name =
      "1000 x 16 MiB in pinned memory, 25 GB/s, 50% held (simulated, not copied)";
  const Outcome outcome = run_hoist(config, "sim", checkpoint, job);
  report(name, job, outcome);
  report_traced(name, run_hoist(config, "sim", checkpoint, job, Tracing::on), outcome);
}

void blocking_backend() {
  const StreamCase job{std::vector(64, 4 * mib), 0.5, 1, slow_link};
  const Outcome outcome = run_hoist(Config().set("plugins.paths", PACED_FOLDER), "paced",
                                    BlockCheckpoint(job.blocks).open(), job);
  print({"64 x 4 MiB, 50% held, on a blocking backend without pinning (simulated)", outcome.pass,
         job.bound(), "bound", "the core supplies the streams"});
}

void costs_on_the_host() {
  const Runtime runtime(Config().set("backends.sim.copy=false"));
  const Device device = runtime.device("sim");
  const Stream stream = device.stream();
  const Model model = runtime.load(untouched(64, mib), device);
  runtime.prepare({model}).wait();
  const auto time_leases = [&](std::size_t leases) {
    const auto start = Clock::now();
    for (std::size_t lease = 0; lease < leases; ++lease)
      std::ignore = model.lease(lease % 64, stream);
    return Seconds(Clock::now() - start) / static_cast<double>(leases);
  };
  const Seconds untraced = time_leases(640'000);
  print({"lease and release a resident group", untraced, Seconds(1e-6), "limit", "", nanoseconds});
  runtime.start_trace();
  print({"lease and release a resident group, traced (simulated)", time_leases(3'200), untraced,
         "not traced", "two timestamps in the stream", nanoseconds});
  runtime.stop_trace();

  const Checkpoint many = untouched(10'000, mib);
  const auto start = Clock::now();
  const Plan plan =
      runtime.plan(many, device, {.memory = 5000 * mib, .compute_time = Seconds(1.3)});
  print({"plan 10,000 groups, 50% held", Clock::now() - start, Seconds(0.1), "limit",
         fmt::format("predicts {:.3f} x the bound", plan.predicted / plan.bound)});
}

}  // namespace

void run_suite() {
  std::vector<StreamCase> equal;
  for (const double held : {0.5, 0.75}) {
    for (const double balance : {0.25, 1.0, 2.0}) {
      equal.push_back({std::vector(64, 4 * mib), held, balance, slow_link});
    }
  }
  compare("64 x 4 MiB", equal);

  std::vector uneven(19, 6 * mib);
  uneven.insert(uneven.end(), 38, 5 * mib / 2);
  compare("19 x 6 + 38 x 2.5 MiB", {{uneven, 0.5, 1, slow_link}});
  fast_link();
  blocking_backend();
  equal_pipeline();
  unequal_pipeline();
  costs_on_the_host();
}

}  // namespace hoist::bench
