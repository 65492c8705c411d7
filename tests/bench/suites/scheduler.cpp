// What an empty host operation costs, submission included, and what an idle runtime does.
#include <hoist/hoist.hpp>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "row.hpp"
#include "scheduler/graphs.hpp"

namespace hoist::bench {
namespace {

constexpr std::size_t operations = 200'000;
constexpr std::size_t many = 2'000'000;

struct Case {
  Pattern pattern;
  std::string name;
  Seconds hoist{};
  Seconds hoist_many{};
  Seconds tbb{};
  Seconds starpu = Seconds::max();
  std::string policy{};
};

Seconds median_of(std::size_t turns, const auto& run) {
  std::vector<Seconds> times(turns);
  std::ranges::generate(times, run);
  std::ranges::sort(times);
  return times[turns / 2];
}

Seconds run_hoist(const Runtime& runtime, Pattern pattern, std::size_t count) {
  const Seconds time = time_of([&] {
    std::vector<std::optional<Operation>> recent(wavefront_width);
    for (std::size_t i = 0; i < count; ++i) {
      if (pattern == Pattern::independent) {
        runtime.submit([] {}, {.priority = priority_of(i)});
        continue;
      }
      OperationOptions options;
      options.after.reserve(2);
      for_each_leader(pattern, i, [&](std::size_t leader) {
        options.after.push_back(*recent[leader % wavefront_width]);
      });
      recent[i % wavefront_width] = runtime.submit([] {}, options);
    }
    recent[(count - 1) % wavefront_width].value_or(runtime.barrier({})).wait();
    runtime.host_queue().drained().wait();
  });
  if (!runtime.host_queue().status().available) throw std::runtime_error("operations are left");
  return time;
}

/// The processor time of the whole process in one second, after work on the host and two devices.
Seconds idle_second(const Runtime& runtime) {
  for (const char* backend : {"cpu", "sim"}) {
    const Device device = runtime.device(backend);
    const std::vector<std::byte> bytes(mib);
    const Operation sent = runtime.copy(bytes, device.allocate(bytes.size()));
    runtime.submit(device, [](const Stream& stream) { stream.run([] {}); }, {.after = {sent}})
        .wait();
  }
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::seconds(1));
  return Seconds(static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC);
}

void measure_starpu(std::span<Case> cases) {
  // StarPU keeps what it learns of the machine in a folder.
  const auto home = std::filesystem::temp_directory_path() / fmt::format("starpu-{}", getpid());
  std::filesystem::create_directory(home);
  setenv("STARPU_HOME", home.c_str(), 1);
  setenv("STARPU_SILENT", "1", 1);
  for (const char* policy : {"eager", "prio", "ws", "lws"}) {
    const StarPu starpu(policy);
    for (Case& one : cases) {
      Seconds time = starpu.run(one.pattern, operations);
      // A second turn for a policy that could be the best.
      if (time / 1.2 < one.starpu) time = std::min(time, starpu.run(one.pattern, operations));
      if (time >= one.starpu) continue;
      one.starpu = time;
      one.policy = policy;
    }
  }
  std::filesystem::remove_all(home);
}

void report(const Case& one) {
  const std::string name = "an empty operation, " + one.name;
  const Seconds each = one.hoist / operations;
  print({name, each, one.starpu / operations, "StarPU " + one.policy, "the target is 0.2",
         nanoseconds});
  print({name, each, one.tbb / operations, "oneTBB flow graph", "the target is 1", nanoseconds});
  print({fmt::format("the same among {}", many), one.hoist_many / many, each,
         fmt::format("Hoist among {}", operations), "the target is 1.5", nanoseconds});
}

}  // namespace

void run_suite() {
  std::array cases{Case{Pattern::independent, "independent with mixed priorities"},
                   Case{Pattern::chain, "a chain"}, Case{Pattern::wavefront, "a wavefront"}};
  const Runtime runtime{Config()};
  for (Case& one : cases) {
    one.hoist = median_of(7, [&] { return run_hoist(runtime, one.pattern, operations); });
    one.hoist_many = median_of(3, [&] { return run_hoist(runtime, one.pattern, many); });
  }
  const Seconds idle = idle_second(runtime);

  for (Case& one : cases) {
    one.tbb = median_of(7, [&] { return run_flow_graph(one.pattern, operations); });
    if (one.pattern != Pattern::independent) continue;
    one.tbb = std::min(one.tbb, median_of(7, [] { return run_flow_messages(operations); }));
  }
  measure_starpu(cases);

  std::ranges::for_each(cases, report);
  print({"processor time in an idle second", idle, Seconds(0.01), "1% of a core"});
}

}  // namespace hoist::bench
