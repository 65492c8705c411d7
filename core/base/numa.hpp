#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

struct hwloc_bitmap_s;  // NOLINT(readability-identifier-naming): hwloc's own names
struct hwloc_topology;  // NOLINT(readability-identifier-naming)

namespace hoist {

/// Puts host memory on the NUMA nodes next to a PCI device. It is a preference, so memory comes
/// from elsewhere when those are full. It does nothing on a machine with one node, for a device
/// that it cannot find, or on a thread that has a memory policy already.
class Numa {
 public:
  /// A file from `lstopo --of xml` may stand for this machine. Either is read on first need.
  explicit Numa(std::filesystem::path description = {}) : description_(std::move(description)) {}

  /// False if there is nothing to choose from, or the file is no description.
  [[nodiscard]] bool has_topology();
  /// The system's numbers for them; none if all are as near.
  [[nodiscard]] std::vector<unsigned> nodes_near(const std::string& pci_address);
  /// For whole pages that have not been touched.
  void place(std::span<std::byte> pages, const std::string& pci_address);
  /// For memory that someone else allocates and touches, on this thread, within that call.
  void allocate_near(const std::string& pci_address, const std::function<void()>& allocate);

 private:
  [[nodiscard]] const hwloc_bitmap_s* nodeset_near(const std::string& pci_address);

  std::filesystem::path description_;
  std::once_flag loaded_;
  std::shared_ptr<hwloc_topology> topology_;  // null if there is nothing to choose from
};

}  // namespace hoist
