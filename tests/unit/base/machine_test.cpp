#include "base/machine.hpp"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "base/numa.hpp"
#include "base/pages.hpp"
#include "support/rig.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {
namespace {

/// On a machine with 58 GiB and these files.
std::uint64_t usable_with(std::initializer_list<std::pair<const char*, const char*>> files) {
  const TempDir root;
  std::filesystem::create_directories(root.path() / "proc");
  write_file(root.path() / "proc/meminfo", "MemTotal:       60817408 kB\nMemFree: 1 kB\n");
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    write_file(root.path() / name, text);
  }
  return usable_memory(root.path());
}

TEST(Machine, DefaultsDeriveFromTheContainersLimitAndNotTheHostsMemory) {
  const auto limited_to = [](const char* limit) {
    return usable_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", limit}});
  };
  EXPECT_EQ(limited_to("34359738368\n"), 32 * gib);
  EXPECT_EQ(limited_to("max\n"), 58 * gib);
  EXPECT_EQ(limited_to("9223372036854771712\n"), 58 * gib);
  EXPECT_EQ(Policy().memory({"sim"}, {58 * gib}).pinned_bytes, 8 * gib);
  EXPECT_EQ(Policy().memory({"sim"}, {16 * gib}).pinned_bytes, 4 * gib);

  const Runtime runtime = make_runtime();
  EXPECT_EQ(runtime.host_memory().budget_bytes, usable_memory());
  EXPECT_EQ(runtime.host_memory().pinned_budget_bytes, std::min(usable_memory() / 4, 8 * gib));
  EXPECT_EQ(runtime.device("cpu").info().total_bytes, usable_memory());
}

TEST(Machine, MemoryIsTheLowestLimitOfTheCgroupAndItsAncestors) {
  EXPECT_EQ(usable_with({{"proc/self/cgroup", "0::/a/b\n"},
                         {"sys/fs/cgroup/a/b/memory.max", "max\n"},
                         {"sys/fs/cgroup/a/memory.max", "5000\n"},
                         {"sys/fs/cgroup/other/memory.max", "1\n"},
                         {"sys/fs/cgroup/memory.max", "9000\n"}}),
            5000);
  EXPECT_EQ(usable_with({{"proc/self/cgroup", "0::/a:b\n"},
                         {"sys/fs/cgroup/a:b/memory.max", "5000\n"},
                         {"sys/fs/cgroup/a:b/memory.high", "4000\n"}}),
            4000);
  EXPECT_EQ(usable_with({{"proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/id\n"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"}}),
            7000);
  EXPECT_EQ(usable_with({{"proc/self/cgroup", "4:memory:/\n"},
                         {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"},
                         {"sys/fs/cgroup/memory/memory.stat",
                          "cache 5\nhierarchical_memory_limit 6000\ntotal_rss 9\n"}}),
            6000);
}

TEST(Machine, CgroupsAreFoundWhereverAndFromWhicheverGroupTheyAreMounted) {
  EXPECT_EQ(
      usable_with({{"proc/self/cgroup", "4:cpu,memory:/docker/id/job\n0::/\n"},
                   {"proc/self/mountinfo",
                    "40 36 0:36 /docker/id /my\\040groups rw shared:9 - cgroup none rw,cpu,memory\n"
                    "41 36 0:36 /docker/other /mnt rw - cgroup none rw,cpu,memory\n"},
                   {"my groups/memory.limit_in_bytes", "9000\n"},
                   {"my groups/job/memory.limit_in_bytes", "3000\n"},
                   {"mnt/memory.limit_in_bytes", "1\n"}}),
      3000);
}

/// Two packages, each with a node and a GPU.
class TwoNodes : public testing::Test {
 protected:
  TwoNodes() {
    const auto sets = [](const std::string& mask) {
      return " cpuset=\"" + mask + "\" complete_cpuset=\"" + mask + "\" nodeset=\"" + mask +
             "\" complete_nodeset=\"" + mask + "\"";
    };
    const auto package = [&](const std::string& index, const char* mask, const std::string& bus) {
      const std::string own = " os_index=\"" + index + "\"" + sets(mask);
      return "<object type=\"Package\"" + own + ">\n<object type=\"NUMANode\"" + own +
             "/>\n<object type=\"PU\"" + own + "/>\n<object type=\"PCIDev\" pci_busid=\"" + bus +
             "\" pci_type=\"0302 [10de:20b0] [10de:134f] a1\"/>\n</object>\n";
    };
    write_file(folder.path() / "machine.xml",
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n"
               "<object type=\"Machine\" os_index=\"0\"" +
                   sets("0x3") + " allowed_cpuset=\"0x3\" allowed_nodeset=\"0x3\">\n" +
                   package("0", "0x1", near_zero) + package("1", "0x2", "0000:b1:00.0") +
                   "</object>\n</topology>\n");
  }

  /// The kernel's policy for an address, or for this thread.
  static std::optional<int> policy_of(void* address = nullptr) {
    int mode = 0;
    const int flags = address != nullptr ? MPOL_F_ADDR : 0;
    if (syscall(SYS_get_mempolicy, &mode, nullptr, 0, address, flags) != 0) return std::nullopt;
    return mode;
  }
  static bool is_preference(std::optional<int> mode) {
    return mode == MPOL_PREFERRED || mode == MPOL_PREFERRED_MANY;
  }

  const std::string near_zero = "0000:01:00.0";  // as the plugin `twin` reports
  const TempDir folder;
  Numa numa{folder.path() / "machine.xml"};
};

TEST_F(TwoNodes, ADeviceIsNearTheNodeOfItsPackage) {
  EXPECT_EQ(numa.nodes_near(near_zero), std::vector{0U});
  EXPECT_EQ(numa.nodes_near("0000:B1:00.0"), std::vector{1U});
  for (const char* unknown : {"", "0000:18:00.0", "nonsense"}) {
    EXPECT_TRUE(numa.nodes_near(unknown).empty());
  }
  EXPECT_TRUE(Numa(folder.path() / "absent.xml").nodes_near(near_zero).empty());
}

TEST_F(TwoNodes, PagesAndADriversAllocationPreferThatNodeAndTheThreadIsLeftAsItWas) {
  if (policy_of() != MPOL_DEFAULT) GTEST_SKIP() << "this process cannot choose a memory policy";
  const auto pages = allocate_pages(mib);
  numa.place({pages.get(), mib}, near_zero);
  EXPECT_TRUE(is_preference(policy_of(pages.get())));

  const auto refuse = [&] {
    EXPECT_TRUE(is_preference(policy_of()));
    throw std::runtime_error("refused");
  };
  EXPECT_THROW(numa.allocate_near(near_zero, refuse), std::runtime_error);
  EXPECT_EQ(policy_of(), MPOL_DEFAULT);
}

TEST_F(TwoNodes, TheConfigNamesTheTopologyAndTurnsPlacementOff) {
  if (policy_of() != MPOL_DEFAULT) GTEST_SKIP() << "this process cannot choose a memory policy";
  std::filesystem::copy_file(PLUGIN_FOLDER "/../doubles/libchameleon.so",
                             folder.path() / "libhoist-twin.so");
  const auto is_placed = [&](const char* topology, const char* flag) {
    const Runtime runtime(config_for(folder.path())
                              .set("host.pinned=0")
                              .set("host.numa", flag)
                              .set("host.topology", (folder.path() / topology).native()));
    return is_preference(policy_of(runtime.device("twin").allocate_host(mib).span().data()));
  };
  EXPECT_TRUE(is_placed("machine.xml", "true"));
  EXPECT_FALSE(is_placed("machine.xml", "false"));
  EXPECT_TRUE(throws(ErrorCode::bad_config, {"host.topology", "absent.xml"},
                     [&] { is_placed("absent.xml", "true"); }));
}

TEST_F(TwoNodes, AThreadsOwnPolicyIsRespected) {
  const unsigned long node_zero = 1;
  if (policy_of() != MPOL_DEFAULT ||
      syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &node_zero, 64) != 0) {
    GTEST_SKIP() << "this process cannot choose a memory policy";
  }
  numa.allocate_near(near_zero, [] { EXPECT_EQ(policy_of(), MPOL_INTERLEAVE); });
  EXPECT_EQ(policy_of(), MPOL_INTERLEAVE);
  syscall(SYS_set_mempolicy, MPOL_DEFAULT, nullptr, 0);
}

}  // namespace
}  // namespace hoist::testing_support
