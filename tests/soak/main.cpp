// hoist-soak DURATION [SEED]
//
// Works one runtime from several threads, checks every byte, and prints what the process holds as
// time passes. From five minutes up, growth is a failure too. The seed decides each thread's
// choices, but not how the threads interleave.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <exception>
#include <future>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "soak/footprint.hpp"
#include "soak/workload.hpp"

namespace hoist::soak {
namespace {

using namespace std::chrono_literals;

/// What one thread does over and over.
struct Activity {
  const char* name;
  void (Workload::*step)(Random&);
  Seconds rest;
};

constexpr std::array activities{Activity{"passes", &Workload::run_pass, 10ms},
                                Activity{"passes", &Workload::run_pass, 10ms},
                                Activity{"passes", &Workload::run_pass, 10ms},
                                Activity{"transfers", &Workload::transfer, 30ms},
                                Activity{"changes of budgets", &Workload::change_budgets, 200ms},
                                Activity{"changes of models", &Workload::change_models, 100ms}};

/// Returns how many steps it took, which is a few however slow the machine is.
std::uint64_t keep_at(const Activity& activity, Workload& workload, Random random,
                      std::atomic<bool>& is_over) try {
  constexpr std::uint64_t least_steps = 3;
  std::uint64_t steps = 0;
  for (; steps < least_steps || !is_over; ++steps) {
    (workload.*activity.step)(random);
    std::this_thread::sleep_for(activity.rest);
  }
  return steps;
} catch (const std::exception& error) {
  is_over = true;
  throw std::runtime_error(fmt::format("among the {}: {}", activity.name, error.what()));
}

std::uint64_t median_of(std::span<const Footprint> samples, std::uint64_t Footprint::* figure) {
  std::vector<std::uint64_t> values(samples.size());
  std::ranges::transform(samples, values.begin(), figure);
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Takes evenly spaced samples, and prints the medians of each tenth of them.
std::vector<Footprint> watch(Seconds duration, const std::atomic<bool>& is_over) {
  constexpr std::size_t per_line = 40;
  constexpr std::size_t count = 10 * per_line;
  fmt::print("{:>10}{:>12}{:>12}{:>9}{:>13}\n", "until", "resident", "heap", "threads",
             "descriptors");
  const auto start = std::chrono::steady_clock::now();
  std::vector<Footprint> samples;
  samples.reserve(count);
  while (samples.size() < count && !is_over) {
    const Seconds elapsed = duration * (samples.size() + 1) / count;
    std::this_thread::sleep_until(start + elapsed);
    samples.push_back(Footprint::now());
    if (samples.size() % per_line != 0) continue;
    const auto line = std::span(samples).last(per_line);
    fmt::print("{:>10}{:>12}{:>12}{:>9}{:>13}\n", format_duration(elapsed),
               format_size(median_of(line, &Footprint::resident_bytes)),
               format_size(median_of(line, &Footprint::heap_bytes)),
               median_of(line, &Footprint::threads), median_of(line, &Footprint::descriptors));
    std::fflush(stdout);
  }
  return samples;
}

/// Compares the last quarter with the second. In the first, pools are still filling.
void require_flat(std::span<const Footprint> samples) {
  const std::size_t quarter = samples.size() / 4;
  for (const auto& [name, figure] : {std::pair{"resident memory", &Footprint::resident_bytes},
                                     {"heap", &Footprint::heap_bytes},
                                     {"number of threads", &Footprint::threads},
                                     {"number of descriptors", &Footprint::descriptors}}) {
    const std::uint64_t before = median_of(samples.subspan(quarter, quarter), figure);
    const std::uint64_t after = median_of(samples.last(quarter), figure);
    if (after > before + before / 10 + 2) {
      throw std::runtime_error(fmt::format("the {} grew from {} to {}", name, before, after));
    }
  }
}

void soak(Seconds duration, std::uint32_t seed) {
  Workload workload;
  std::atomic<bool> is_over = false;
  std::vector<std::future<std::uint64_t>> threads;
  for (const Activity& activity : activities) {
    std::seed_seq seeds{seed, static_cast<std::uint32_t>(threads.size())};
    threads.push_back(std::async(std::launch::async, keep_at, std::cref(activity),
                                 std::ref(workload), Random(seeds), std::ref(is_over)));
  }
  const std::vector<Footprint> samples = watch(duration, is_over);
  is_over = true;
  for (std::size_t i = 0; i < threads.size(); ++i) {
    fmt::print("thread {}: {} {}\n", i, threads[i].get(), activities[i].name);
  }
  workload.finish();
  if (duration >= 5min) require_flat(samples);
}

}  // namespace
}  // namespace hoist::soak

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) {
    std::fputs("usage: hoist-soak DURATION [SEED], as in hoist-soak 10min\n", stderr);
    return 2;
  }
  hoist::soak::soak(hoist::parse_duration(argv[1]),
                    argc > 2 ? static_cast<std::uint32_t>(std::stoul(argv[2])) : 1);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "hoist-soak: %s\n", error.what());
  return 1;
}
