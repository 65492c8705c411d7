#include <algorithm>

#include "base/pages.hpp"
#include "support/rig.hpp"

namespace hoist::testing_support {
namespace {

TEST(HostPool, PinningNineMebibytesCostsNine) {
  const Runtime runtime = make_runtime({"host.pinned=18MiB"});
  const Device sim = runtime.device("sim");
  const HostBuffer one = sim.allocate_host(9 * mib);
  EXPECT_EQ(runtime.host_memory().pinned_bytes, 9 * mib);
  EXPECT_EQ(runtime.host_memory().reserved_bytes, 9 * mib);
  EXPECT_TRUE(one.is_pinned());
  EXPECT_TRUE(sim.allocate_host(9 * mib).is_pinned());
  EXPECT_EQ(runtime.host_memory().pinned_bytes, 9 * mib);
}

TEST(HostPool, FallsBackToPageableMemoryThatWorksAsWell) {
  for (const char* reason : {"host.pinned=512KiB", "backends.sim.fail_at=pin:1"}) {
    const Runtime runtime = make_runtime({reason, "logging.level=error"});
    const Device sim = runtime.device("sim");
    const HostBuffer host = sim.allocate_host(mib);
    EXPECT_FALSE(host.is_pinned());
    EXPECT_EQ(runtime.host_memory().peak_pinned_bytes, 0);
    EXPECT_EQ(runtime.host_memory().reserved_bytes, mib);

    const Bytes data = random_bytes(mib, 1);
    std::ranges::copy(data, host.span().begin());
    const Buffer buffer = sim.allocate(mib);
    runtime.copy(host.span(), buffer).wait();
    EXPECT_TRUE(read_back(runtime, buffer) == data);
  }
}

TEST(HostPool, PinsNothingForADeviceThatSharesTheHostsMemory) {
  const Runtime runtime = make_runtime();
  Bytes own(kib);
  EXPECT_FALSE(runtime.device("cpu").allocate_host(mib).is_pinned());
  EXPECT_FALSE(runtime.device("cpu").pin(own).is_pinned());
}

TEST(HostPool, RefusesWhatHostMemoryCannotHold) {
  const Runtime runtime = make_runtime({"host.memory=4MiB"});
  const Device sim = runtime.device("sim");
  read_back(runtime, sim.allocate(4 * mib));  // whose staging takes nothing from it
  EXPECT_GT(runtime.host_memory().staging_bytes, 0);
  const HostBuffer most = sim.allocate_host(3 * mib);
  for (const std::uint64_t bytes : {2 * mib, UINT64_MAX}) {
    EXPECT_TRUE(throws(ErrorCode::out_of_memory, {"3.0 MiB of 4.0 MiB", "host.memory"},
                       [&] { std::ignore = sim.allocate_host(bytes); }));
  }
}

TEST(HostPool, TheCallersRangeCountsInWholePagesUntilItIsUnpinned) {
  const std::uint64_t page = page_bytes();
  const Runtime runtime = make_runtime({"host.pinned=" + std::to_string(4 * page)});
  const Device sim = runtime.device("sim");
  const auto pages = allocate_pages(8 * page);
  const std::span own(pages.get(), 8 * page);

  Pin pin = sim.pin(own.subspan(page - 1, page + 2));
  Pin inner = sim.pin(own.subspan(page, 10));
  EXPECT_TRUE(pin.is_pinned() && inner.is_pinned());
  EXPECT_EQ(runtime.host_memory().pinned_bytes, 3 * page);
  EXPECT_EQ(runtime.host_memory().reserved_bytes, 0);
  EXPECT_FALSE(sim.pin(own.last(2 * page)).is_pinned());

  pin.unpin();
  EXPECT_EQ(runtime.host_memory().pinned_bytes, 3 * page);
  inner.unpin();
  EXPECT_EQ(runtime.host_memory().pinned_bytes, 0);
  EXPECT_TRUE(sim.pin(own.first(4 * page)).is_pinned());
}

TEST(HostPool, AFreedBufferStaysPinnedForReuseUntilItsRoomIsWanted) {
  const Runtime runtime = make_runtime({"host.pinned=16MiB", "backends.sim.fail_at=pin:5"});
  const Device sim = runtime.device("sim");
  for (int turn = 0; turn < 10; ++turn) EXPECT_TRUE(sim.allocate_host(mib).is_pinned());
  EXPECT_EQ(runtime.host_memory().cached_bytes, mib);

  std::ignore = sim.allocate_host(2 * mib);  // which fills the cache
  EXPECT_EQ(runtime.host_memory().pinned_bytes, 2 * mib);
  EXPECT_TRUE(sim.allocate_host(16 * mib).is_pinned());
  EXPECT_EQ(runtime.host_memory().pinned_bytes, 0);

  std::ignore = sim.allocate_host(mib);
  sim.empty_cache();
  EXPECT_EQ(runtime.host_memory().reserved_bytes, 0);
}

}  // namespace
}  // namespace hoist::testing_support
