// Copies over simulated links, beside what the links allow.
#include <hoist/hoist.hpp>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "row.hpp"

namespace hoist::bench {
namespace {

using namespace std::chrono_literals;

constexpr double bandwidth = 500e6;

Runtime two_devices() {
  return Runtime(Config().set("backends.sim.devices=2").set("backends.sim.bandwidth=500MB/s"));
}

Seconds time_of(const std::function<void()>& body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::steady_clock::now() - start;
}

Seconds median_of(std::size_t runs, const std::function<void()>& body) {
  std::vector<Seconds> times(runs);
  for (Seconds& time : times) time = time_of(body);
  std::ranges::sort(times);
  return times[runs / 2];
}

std::vector<std::byte> pattern(std::uint64_t bytes) {
  std::vector<std::byte> result(bytes);
  for (std::uint64_t i = 0; i < bytes; ++i)
    result[i] = static_cast<std::byte>(i ^ i >> 8 ^ i >> 17);
  return result;
}

void require_contents(const Runtime& runtime, const Buffer& buffer,
                      const std::vector<std::byte>& expected) {
  std::vector<std::byte> seen(buffer.bytes());
  runtime.copy(buffer, std::span(seen)).wait();
  if (seen != expected) throw std::runtime_error("a copy delivered wrong bytes");
}

/// The prediction is made first, from the links as they were measured.
void print_prediction(const Runtime& runtime, const std::string& name, const TensorView& from,
                      const TensorView& to) {
  const Route route = runtime.route(from, to);
  const Seconds measured = median_of(3, [&] { runtime.copy(from, to).wait(); });
  print({name + " (simulated)", measured, route.predicted, "prediction",
         fmt::format("{}; the target is 0.85 to 1.15", name_of(route.strategy))});
}

void staged() {
  constexpr std::uint64_t bytes = 256 * mib;
  const Runtime runtime = two_devices();
  const Buffer from = runtime.device("sim:0").allocate(bytes);
  const Buffer to = runtime.device("sim:1").allocate(bytes);
  const std::vector<std::byte> sent = pattern(bytes);
  runtime.copy(sent, from).wait();
  const Route route = runtime.route({from, DType::u8, {bytes}}, {to, DType::u8, {bytes}});
  const Seconds pipelined = median_of(5, [&] { runtime.copy(from, to).wait(); });
  require_contents(runtime, to, sent);

  const HostBuffer between = runtime.device("sim:0").allocate_host(bytes);
  const Seconds in_turn = median_of(3, [&] {
    runtime.copy(from, between.span()).wait();
    runtime.copy(between.span(), to).wait();
  });
  const Seconds one_link(static_cast<double>(bytes) / bandwidth);
  const std::string name = "256 MiB between two devices at 500 MB/s (simulated)";
  print({name, pipelined, one_link, "one link",
         fmt::format("{:.1f}% of the link; the target is 90%", 100 * one_link / pipelined)});
  print({name, pipelined, in_turn, "out and then in",
         fmt::format("the peer reaches {:.1f}%", 100 * one_link / in_turn)});
  print({name, pipelined, route.predicted, "prediction", "staged; the target is 0.85 to 1.15"});
}

void predictions() {
  constexpr std::uint64_t count = 16 * mib;
  const Runtime runtime = two_devices();
  std::vector<float> host(count, 1.0F);
  const TensorView on_host(host, DType::f32, {count});
  const TensorView wide(runtime.device("sim:0").allocate(4 * count), DType::f32, {count});
  const TensorView narrow(runtime.device("sim:1").allocate(2 * count), DType::f16, {count});
  const TensorView other(runtime.device("sim:1").allocate(4 * count), DType::f32, {count});
  const auto part = [](const TensorView& view) { return view.sliced(0, 0, mib); };
  print_prediction(runtime, "64 MiB from the host", on_host, wide);
  print_prediction(runtime, "64 MiB to the host", wide, on_host);
  print_prediction(runtime, "4 MiB between two devices", part(wide), part(other));
  print_prediction(runtime, "64 MiB of f32 to f16 on another device", wide, narrow);
}

/// Urgent copies set out one after another on the route of a long one, for as long as that runs.
void overtaking(const std::string& route, bool between_devices) {
  const Runtime runtime = two_devices();
  const Device source = runtime.device("sim:0");
  const Device target = runtime.device("sim:1");
  std::vector<std::byte> host(between_devices ? 0 : gib + mib);
  const TensorView from = between_devices
                              ? TensorView(source.allocate(gib + mib), DType::u8, {gib + mib})
                              : TensorView(host, DType::u8, {gib + mib});
  const TensorView to(target.allocate(gib + mib), DType::u8, {gib + mib});

  const Operation long_copy = runtime.copy(from.sliced(0, 0, gib), to.sliced(0, 0, gib));
  std::vector<Seconds> times(15);
  for (Seconds& time : times) {
    std::this_thread::sleep_for(50ms);
    time = time_of([&] {
      runtime.copy(from.sliced(0, gib, mib), to.sliced(0, gib, mib), {.priority = 255}).wait();
    });
  }
  const bool overtook = long_copy.state() != OperationState::done;
  long_copy.wait();
  if (!overtook) throw std::runtime_error("the urgent copies waited for the long one");
  std::ranges::sort(times);
  print({fmt::format("an urgent 1 MiB overtakes 1 GiB {} (simulated)", route),
         times[times.size() / 2], 25ms, "limit",
         fmt::format("the slowest of {} took {}", times.size(), format_duration(times.back()))});
}

void small_copies() {
  constexpr std::uint64_t count = 10'000;
  constexpr std::uint64_t each = 256;
  const Runtime runtime = two_devices();
  const Buffer to = runtime.device("sim:0").allocate(count * each);
  const std::vector<std::byte> sent = pattern(count * each);
  const auto copy = [&](std::uint64_t i) {
    return runtime.copy(std::span(sent).subspan(i * each, each), to.slice(i * each, each));
  };
  const Seconds batched = median_of(5, [&] {
    std::vector<Operation> copies;
    copies.reserve(count);
    for (std::uint64_t i = 0; i < count; ++i) copies.push_back(copy(i));
    runtime.barrier(copies).wait();
  });
  require_contents(runtime, to, sent);
  const Seconds singly = median_of(1, [&] {
    for (std::uint64_t i = 0; i < count; ++i) copy(i).wait();
  });
  print({"10,000 copies of 256 B from the host (simulated)", batched, singly, "one at a time",
         fmt::format("{} a copy", format_duration(batched / count))});
}

void measuring() {
  const Runtime runtime(
      Config().set("backends.sim.bandwidth=500MB/s").set("transfers.cache=false"));
  const Device device = runtime.device("sim");
  std::ignore = device.memory();  // opens it
  const Seconds time =
      time_of([&] { std::ignore = runtime.route({HostMemory::pinned}, {device}, gib); });
  print({"measuring one link (simulated)", time, 200ms, "limit", "without the cache"});
}

}  // namespace

void run_suite() {
  staged();
  predictions();
  overtaking("between two devices", true);
  overtaking("from the host", false);
  small_copies();
  measuring();
}

}  // namespace hoist::bench
