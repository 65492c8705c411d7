#include "base/numa.hpp"

#include <hwloc.h>

#include <fstream>

namespace hoist {
namespace {

/// Spares most machines the reading of their PCI tree.
bool has_several_nodes() {
  std::string online;
  std::ifstream("/sys/devices/system/node/online") >> online;
  return online.find_first_of(",-") != std::string::npos;
}

std::shared_ptr<hwloc_topology> load_topology(const std::filesystem::path& description) {
  std::error_code ignored;
  const bool is_there = description.empty()
                            ? has_several_nodes()
                            : std::filesystem::is_regular_file(description, ignored);
  hwloc_topology_t raw = nullptr;
  if (!is_there || hwloc_topology_init(&raw) != 0) return nullptr;
  std::shared_ptr<hwloc_topology> topology(raw, hwloc_topology_destroy);
  // PCI devices alone: to list the system's devices, hwloc would start the vendors' drivers.
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_flags(
      raw, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (!description.empty() && hwloc_topology_set_xml(raw, description.c_str()) != 0) return nullptr;
  return hwloc_topology_load(raw) == 0 ? topology : nullptr;
}

constexpr int this_thread = HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET;

bool has_default_policy(hwloc_topology_t topology) {
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> nodes(hwloc_bitmap_alloc(),
                                                                        hwloc_bitmap_free);
  hwloc_membind_policy_t policy = HWLOC_MEMBIND_MIXED;
  return nodes && hwloc_get_membind(topology, nodes.get(), &policy, this_thread) == 0 &&
         (policy == HWLOC_MEMBIND_FIRSTTOUCH || policy == HWLOC_MEMBIND_DEFAULT);
}

void restore_default_policy(hwloc_topology_t topology) {
  hwloc_set_membind(topology, hwloc_topology_get_topology_nodeset(topology), HWLOC_MEMBIND_DEFAULT,
                    this_thread);
}

}  // namespace

bool Numa::has_topology() {
  std::call_once(loaded_, [&] { topology_ = load_topology(description_); });
  return topology_ != nullptr;
}

/// Null if there is nothing to prefer.
const hwloc_bitmap_s* Numa::nodeset_near(const std::string& pci_address) {
  if (pci_address.empty() || !has_topology()) return nullptr;
  hwloc_topology_t topology = topology_.get();
  hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology, pci_address.c_str());
  if (device == nullptr) return nullptr;
  const auto* nodes = hwloc_get_non_io_ancestor_obj(topology, device)->nodeset;
  const auto* all = hwloc_topology_get_topology_nodeset(topology);
  return hwloc_bitmap_iszero(nodes) || hwloc_bitmap_isequal(nodes, all) ? nullptr : nodes;
}

std::vector<unsigned> Numa::nodes_near(const std::string& pci_address) {
  std::vector<unsigned> numbers;
  if (const auto* nodes = nodeset_near(pci_address)) {
    for (int node = hwloc_bitmap_first(nodes); node >= 0; node = hwloc_bitmap_next(nodes, node)) {
      numbers.push_back(static_cast<unsigned>(node));
    }
  }
  return numbers;
}

// Without HWLOC_MEMBIND_STRICT, a binding is a preference on Linux.
void Numa::place(std::span<std::byte> pages, const std::string& pci_address) {
  const auto* nodes = nodeset_near(pci_address);
  if (nodes == nullptr || !has_default_policy(topology_.get())) return;
  hwloc_set_area_membind(topology_.get(), pages.data(), pages.size(), nodes, HWLOC_MEMBIND_BIND,
                         HWLOC_MEMBIND_BYNODESET);
}

void Numa::allocate_near(const std::string& pci_address, const std::function<void()>& allocate) {
  const auto* nodes = nodeset_near(pci_address);
  const bool is_bound =
      nodes != nullptr && has_default_policy(topology_.get()) &&
      hwloc_set_membind(topology_.get(), nodes, HWLOC_MEMBIND_BIND, this_thread) == 0;
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> restore(
      is_bound ? topology_.get() : nullptr, restore_default_policy);
  allocate();
}

}  // namespace hoist
