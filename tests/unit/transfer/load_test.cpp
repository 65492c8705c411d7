#include <algorithm>
#include <cstring>
#include <memory>

#include "base/access.hpp"
#include "runtime/device_state.hpp"
#include "support/rig.hpp"
#include "support/safetensors_file.hpp"
#include "transfer/engine.hpp"

namespace hoist::testing_support {
namespace {

using transfer::Image;

/// Byte N of its segment is N modulo 251.
struct Counting final : transfer::Recipe {
  void fill(std::uint64_t offset, std::span<std::byte> into) const override {
    for (std::byte& byte : into) byte = static_cast<std::byte>(offset++ % 251);
  }
};

transfer::Engine& engine_of(const Device& device) {
  return Access::state(device)->open().venue->facilities().transfers();
}

Checkpoint no_tensors() { return Checkpoint::from_memory({}, nullptr); }

void append_source(Image& image, std::span<const std::byte> bytes, DType dtype = DType::u8) {
  image.append({.dtype = dtype, .bytes = bytes.size(), .source = bytes.data()});
}

TEST(Load, MixesFilesRecipesAndSourcesPinnedOrNot) {
  const TempDir folder;
  const Bytes stored = random_bytes(20'001, 1);
  write_safetensors(folder.path() / "a.safetensors", {{"a", "U8", {stored.size()}, stored}});
  const Checkpoint file = Checkpoint::open(folder.path() / "a.safetensors");
  const Bytes pageable = random_bytes(9'000, 2);
  Bytes counted(10'003);
  for (std::size_t i = 0; i < counted.size(); ++i) counted[i] = static_cast<std::byte>(i % 251);

  const Runtime runtime = make_runtime({"transfers.chunk=4KiB", "backends.sim.jitter=20us"});
  const Device sim = runtime.device("sim");
  const HostBuffer pinned = sim.allocate_host(30'000);
  std::ranges::copy(random_bytes(30'000, 3), pinned.span().begin());
  const std::vector<std::span<const std::byte>> parts{
      stored,   pinned.span().first(1000), pinned.span().subspan(1024, 7001), {}, counted,
      pageable, pinned.span().last(5)};
  const auto image = std::make_shared<Image>(file, 256);
  image->append(*file.find("a"), DType::u8);
  for (const auto part : std::span(parts).subspan(1, 3)) append_source(*image, part);
  image->append({.bytes = counted.size(), .recipe = std::make_shared<Counting>()});
  for (const auto part : std::span(parts).last(2)) append_source(*image, part);
  EXPECT_EQ(image->mirrors().size(), 3U) << "the two neighbours are one";

  const auto expect_parts = [&](const Bytes& seen) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const transfer::Segment& segment = image->segments()[i];
      EXPECT_TRUE(
          std::ranges::equal(std::span(seen).subspan(segment.offset, segment.bytes), parts[i]))
          << "segment " << i;
    }
  };
  for (const char* id : {"sim", "cpu"}) {
    const Buffer buffer = runtime.device(id).allocate(image->bytes());
    engine_of(sim).load(image, buffer, {}, Caching::bypass).wait();
    expect_parts(read_back(runtime, buffer));
  }
  Bytes on_host(image->bytes());
  engine_of(sim).load(image, std::span(on_host), {}).wait();
  expect_parts(on_host);
}

TEST(Load, PinnedNeighboursNeedNoStagingAndOneCopy) {
  const Runtime runtime = make_runtime({"backends.sim.fail_at=copy:2"});
  const Device sim = runtime.device("sim");
  const HostBuffer pinned = sim.allocate_host(8 * mib);
  const auto image = std::make_shared<Image>(no_tensors(), 256);
  for (std::size_t at = 0; at < 8 * mib; at += mib) {
    append_source(*image, pinned.span().subspan(at, mib - 100));
  }
  engine_of(sim).load(image, sim.allocate(image->bytes()), {}).wait();
  EXPECT_EQ(runtime.host_memory().peak_pinned_bytes, 8 * mib);
}

TEST(Load, CorrectsTheEstimateOfALinkButNotWhatTheDeviceDeclares) {
  // Each copy takes 30 ms, which no guess foresees.
  const Runtime runtime = make_runtime({"backends.sim.latency=30ms"});
  const Device sim = runtime.device("sim");
  const backend::Device& device = *Access::state(sim)->open().device;
  const HostBuffer pinned = sim.allocate_host(mib);
  const auto image = std::make_shared<Image>(no_tensors(), 16);
  append_source(*image, pinned.span());
  EXPECT_EQ(engine_of(sim).estimate(device).bandwidth, 20e9);
  engine_of(sim).load(image, sim.allocate(mib), {}).wait();
  EXPECT_LT(engine_of(sim).estimate(device).bandwidth, 18e9);
  EXPECT_EQ(engine_of(sim).link(device).bandwidth, 20e9);
}

TEST(Load, TheDeviceWidensFromAnySource) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  constexpr std::size_t count = 5000;
  std::vector<std::uint16_t> halves(count);
  std::vector<std::uint32_t> singles(count);
  for (std::size_t i = 0; i < count; ++i) {
    halves[i] = static_cast<std::uint16_t>(0x2000 + i);
    singles[i] = std::uint32_t{halves[i]} << 16;  // which is what bf16 means
  }
  const auto narrow = std::as_bytes(std::span(halves));
  const HostBuffer pinned = sim.allocate_host(narrow.size());
  std::ranges::copy(narrow, pinned.span().begin());

  const auto wire = std::make_shared<Image>(no_tensors(), 16);
  const auto held = std::make_shared<Image>(no_tensors(), 256);
  for (const auto source : {narrow, std::span<const std::byte>(pinned.span())}) {
    append_source(*wire, source, DType::bf16);
    held->append({.dtype = DType::f32, .bytes = count * 4});
  }
  const Buffer buffer = sim.allocate(held->bytes());
  engine_of(sim).load_narrow(wire, held, {sim.allocate(8 * kib), 4 * kib}, buffer, {}).wait();
  for (const transfer::Segment& segment : held->segments()) {
    const Bytes seen = read_back(runtime, buffer.slice(segment.offset, segment.bytes));
    EXPECT_EQ(std::memcmp(seen.data(), singles.data(), seen.size()), 0);
  }
}

TEST(Load, AnUrgentOneGetsASlotWhileOthersHoldTheRest) {
  struct Stuck final : transfer::Recipe {
    explicit Stuck(const Gate& gate) : wait(gate.waiter()) {}
    void fill(std::uint64_t offset, std::span<std::byte>) const override {
      if (offset == 0) wait();
    }
    std::function<void()> wait;
  };
  const Runtime runtime =
      make_runtime({"transfers.chunk=4KiB", "transfers.staging_chunks=1", "host.threads=2"});
  const Device sim = runtime.device("sim");
  Gate gate;
  const auto slow = std::make_shared<Image>(no_tensors(), 16);
  slow->append({.bytes = 64 * kib, .recipe = std::make_shared<Stuck>(gate)});
  const auto quick = std::make_shared<Image>(no_tensors(), 16);
  quick->append({.bytes = 16 * kib, .recipe = std::make_shared<Counting>()});

  const Operation holder = engine_of(sim).load(slow, sim.allocate(slow->bytes()), {});
  gate.await_arrival();
  const Operation equal = engine_of(sim).load(quick, sim.allocate(quick->bytes()), {});
  engine_of(sim).load(quick, sim.allocate(quick->bytes()), {.priority = 200}).wait();
  EXPECT_LT(equal.state(), OperationState::issued);
  engine_of(sim).hurry(equal, 200);
  equal.wait();
  gate.open();
  holder.wait();
}

}  // namespace
}  // namespace hoist::testing_support
