#include "transfer/route.hpp"

#include <fstream>
#include <map>

#include "support/rig.hpp"
#include "support/safetensors_file.hpp"
#include "transfer/gauge.hpp"

namespace hoist::testing_support {
namespace {

using transfer::Actor;
using transfer::Hop;
using transfer::Link;
using transfer::Query;
using EndKind = Query::End::Kind;
using Hops = std::vector<Hop>;

/// Links to the host carry 1 GB/s, and all others 100, unless they are listed.
transfer::Way best_way(Query query, const std::map<Hop, double>& bandwidths = {}) {
  query.elements = 100'000'000;
  return rank_ways(query,
                   [&](Hop hop) {
                     const double usual = hop == Hop::upload || hop == Hop::download ? 1e9 : 1e11;
                     return Link{{}, bandwidths.contains(hop) ? bandwidths.at(hop) : usual};
                   })
      .front();
}

Hops hops_of(const transfer::Way& way) {
  Hops hops;
  for (const auto& leg : way.legs) hops.push_back(leg.hop);
  return hops;
}

TEST(Route, DependsOnWhatTheEndsShare) {
  const auto expect = [](const Query& query, Strategy strategy, const Hops& hops) {
    EXPECT_EQ(best_way(query).strategy, strategy);
    EXPECT_EQ(hops_of(best_way(query)), hops);
  };
  const Query::End card{EndKind::device};
  expect({{EndKind::file}, {EndKind::pageable}}, Strategy::direct, {Hop::read});
  expect({{EndKind::file}, card}, Strategy::staged, {Hop::read, Hop::upload});
  expect({card, {EndKind::file}}, Strategy::staged, {Hop::download, Hop::write});
  expect({{EndKind::pageable}, card}, Strategy::staged, {Hop::host_copy, Hop::upload});
  expect({card, {EndKind::pinned}}, Strategy::direct, {Hop::download});
  expect({.from = card, .to = card, .is_one_device = true}, Strategy::direct, {Hop::within});
  expect({card, card}, Strategy::staged, {Hop::download, Hop::upload});
  expect({.from = card, .to = card, .shares_pinned_memory = false}, Strategy::staged,
         {Hop::download, Hop::host_copy, Hop::upload});
}

TEST(Route, TakesAPeerLinkOnlyIfItIsTrustedAndCheaper) {
  Query query{
      .from = {EndKind::device}, .to = {EndKind::device}, .peering = transfer::Peering::trusted};
  EXPECT_EQ(best_way(query).strategy, Strategy::peer);
  EXPECT_EQ(best_way(query, {{Hop::peer, 5e8}}).strategy, Strategy::staged);
  query.peering = transfer::Peering::corrupt;
  EXPECT_EQ(best_way(query).strategy, Strategy::staged);
}

TEST(Route, NarrowsBeforeASlowLinkAndWidensAfterIt) {
  const auto host = [](DType dtype) { return Query::End{EndKind::pinned, dtype}; };
  const auto card = [](DType dtype) { return Query::End{EndKind::device, dtype, true}; };
  EXPECT_EQ(best_way({host(DType::f32), card(DType::f16)}).converter, Actor::host);
  EXPECT_EQ(best_way({host(DType::f16), card(DType::f32)}).converter, Actor::target);
  EXPECT_EQ(best_way({card(DType::f32), host(DType::f16)}).converter, Actor::source);
  EXPECT_EQ(best_way({card(DType::f16), host(DType::f32)}).converter, Actor::host);
  EXPECT_EQ(best_way({card(DType::f32), card(DType::f16)}).converter, Actor::source);
  EXPECT_EQ(best_way({host(DType::f32), card(DType::f16)}, {{Hop::host_cast, 5e8}}).converter,
            Actor::target);
  EXPECT_EQ(best_way({host(DType::f16), {EndKind::device, DType::f32}}).converter, Actor::host);
}

TEST(Route, APipelineTakesAsLongAsItsSlowestLinkInChunksOfASlice) {
  const transfer::Way way = best_way({{EndKind::device}, {EndKind::device}}, {{Hop::upload, 5e8}});
  EXPECT_NEAR(way.predicted.count(), 0.2, 0.002);
  EXPECT_NEAR(static_cast<double>(way.chunk), 5e8 * 0.002, 4096);
}

TEST(Route, TheSliceSettingSizesChunks) {
  // Whatever speed the link is measured at, a chunk is predicted to take one slice.
  for (const int seconds : {1, 4}) {
    const Runtime runtime = make_runtime(
        {"backends.sim.bandwidth=100MB/s", "transfers.slice=" + std::to_string(seconds) + "s"});
    const Route route = runtime.route({HostMemory::pinned}, {runtime.device("sim")}, 4000 * mib);
    EXPECT_NEAR(route.predicted.count() / static_cast<double>(route.chunks), seconds,
                0.2 * seconds);
  }
}

TEST(Route, APeerLinkThatDeliversWrongBytesIsNoticedAndAvoided) {
  for (const bool corrupt : {false, true}) {
    const Runtime runtime =
        make_runtime({"backends.sim.devices=2", "backends.sim.bandwidth=100MB/s",
                      corrupt ? "backends.sim.peer=corrupt" : "backends.sim.peer=on"});
    const Bytes sent = random_bytes(50'000, 1);
    const TensorView from(runtime.device("sim:0").allocate(sent.size()), DType::u8, {sent.size()});
    const TensorView to(runtime.device("sim:1").allocate(sent.size()), DType::u8, {sent.size()});
    runtime.copy(sent, from.buffer()).wait();
    testing::internal::CaptureStderr();
    runtime.copy(from, to).wait();
    EXPECT_EQ(testing::internal::GetCapturedStderr().find("wrong bytes") != std::string::npos,
              corrupt);
    EXPECT_EQ(read_back(runtime, to.buffer()), sent);
    EXPECT_EQ(runtime.route(from, to).strategy, corrupt ? Strategy::staged : Strategy::peer);
  }
}

TEST(Route, AFullDeviceHasTheHostConvertAndItsPeerLinkWait) {
  const Runtime runtime =
      make_runtime({"backends.sim.devices=2", "backends.sim.peer=on",
                    "backends.sim.bandwidth=10MB/s", "devices.sim.memory=16KiB"});
  const std::vector<std::uint16_t> halves(4096, 0x3fc0);
  const TensorView wide(runtime.device("sim:0").allocate(16 * kib), DType::f32, {4096});
  runtime.copy({halves, DType::bf16, {4096}}, wide).wait();
  const Arrival moved = runtime.bring(wide, {runtime.device("sim:1")});
  std::vector<float> seen(4096);
  runtime.copy(moved.view, {seen, DType::f32, {4096}}, {.after = {moved.ready}}).wait();
  EXPECT_EQ(seen, std::vector(4096, 1.5F));
  EXPECT_NE(runtime.route(wide, moved.view).reason.find("no room"), std::string::npos);
}

TEST(Gauge, FollowsObservedTransfersButNotOneStall) {
  transfer::Gauge gauge({{}, 1e9});
  gauge.observe(1'000'000, Seconds(10));
  EXPECT_GT(gauge.estimate().bandwidth, 0.8e9);
  for (int i = 0; i < 500; ++i) gauge.observe(1'000'000, Seconds(0.004));
  EXPECT_NEAR(gauge.estimate().bandwidth, 0.25e9, 1e6);
}

TEST(Gauge, KeepsItsChunksWhenALinkLooksSlower) {
  transfer::Gauge gauge({{}, 1});
  gauge.set({{}, 1e9});
  for (int i = 0; i < 100; ++i) gauge.observe(1'000'000, Seconds(1));
  EXPECT_NEAR(static_cast<double>(gauge.estimate().chunk_for(Seconds(0.002))), 2e6, 4096);
}

TEST(Chunks, GrowALittleToSpareAShortLastOne) {
  constexpr std::uint64_t usual = 976 * kib;
  EXPECT_EQ(transfer::even_chunk(4 * mib, usual, gib), mib);
  EXPECT_EQ(transfer::even_chunk(4 * mib, usual, mib - 1), usual);  // no slot would hold it
  EXPECT_EQ(transfer::even_chunk(3 * usual / 2, usual, gib), usual);
  EXPECT_EQ(transfer::even_chunk(100, usual, gib), usual);
  EXPECT_EQ(transfer::even_chunk(4 * mib, usual, 64 * kib), 64 * kib);
}

TEST(Gauge, IsMeasuredAgainOnlyIfItHasFallenOrItsEntryIsDamaged) {
  const TempDir folder;
  const std::filesystem::path file = folder.path() / "links";
  int measurements = 0;
  const auto bandwidth_in_new_runtime = [&](double observed = 0) {
    transfer::Gauges gauges(file, Log(LogLevel::off));
    transfer::Gauge& gauge = gauges.kept("to a card", {{}, 1});
    const Link link = gauges.require(gauge, [&] { return ++measurements, Link{{}, 1e9}; });
    for (int i = 0; observed > 0 && i < 100; ++i) gauge.observe(gib, Seconds(gib / observed));
    gauges.save();
    return link.bandwidth;
  };
  EXPECT_EQ(bandwidth_in_new_runtime(), 1e9);
  EXPECT_EQ(bandwidth_in_new_runtime(2e9), 1e9);
  EXPECT_NEAR(bandwidth_in_new_runtime(0.5e9), 2e9, 1e6);
  EXPECT_EQ(measurements, 1);

  EXPECT_EQ(bandwidth_in_new_runtime(), 1e9);
  CacheFile(file, "hoist-links 1", Log(LogLevel::off)).store("to a card", "0 nan");
  EXPECT_EQ(bandwidth_in_new_runtime(), 1e9);
  std::ofstream(file, std::ios::app) << "damage";
  EXPECT_EQ(bandwidth_in_new_runtime(), 1e9);
  EXPECT_EQ(measurements, 4);
}

}  // namespace
}  // namespace hoist::testing_support
