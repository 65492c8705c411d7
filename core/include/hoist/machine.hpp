// What the operating system says of the machine, whether or not a plugin can use it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hoist/export.hpp"

namespace hoist {

/// A display controller or a processing accelerator on the PCI bus.
struct BusCard {
  std::string pci_address;  ///< as in DeviceInfo
  std::uint16_t vendor = 0;
  std::uint16_t product = 0;
  std::string driver;          ///< the kernel's; empty if none has taken the card
  std::string driver_version;  ///< empty if it states none
  unsigned lanes = 0;          ///< of its link now; both are 0 if unknown
  unsigned most_lanes = 0;
  std::filesystem::path render_node;  ///< empty if it has none
  bool may_open_render_node = false;
};

/// Where Hoist remembers probes, link speeds and tuned kernels.
struct CacheFolder {
  std::filesystem::path path;  ///< empty if the user has no home
  bool is_writable = false;    ///< or it can be made
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
};

struct Machine {
  unsigned processors = 0;  ///< that this process may run on
  std::uint64_t ram_bytes = 0;
  std::optional<std::uint64_t> cgroup_bytes;   ///< if that is less than the RAM
  std::optional<std::uint64_t> memlock_bytes;  ///< RLIMIT_MEMLOCK, unless it is unlimited
  std::vector<BusCard> cards;                  ///< by address
  CacheFolder cache;
};

/// Loads no plugin and changes nothing. /proc, /sys and /dev are looked for in `root`.
HOIST_API Machine describe_machine(const std::filesystem::path& root = "/");

}  // namespace hoist
