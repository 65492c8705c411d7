#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <system_error>

#include "base/cgroup.hpp"
#include "base/environment.hpp"
#include "base/machine.hpp"
#include "hoist/machine.hpp"

namespace hoist {
namespace {

namespace fs = std::filesystem;

/// Sorted, and none if the folder cannot be listed.
std::vector<fs::path> listing_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

/// In decimal or after "0x". It is 0 if the file is missing.
unsigned attribute_of(const fs::path& device, const char* name) {
  std::ifstream file(device / name);
  file.unsetf(std::ios::basefield);
  unsigned number = 0;
  file >> number;
  return number;
}

bool is_card(const fs::path& device) {
  constexpr unsigned display_controller = 0x03;
  constexpr unsigned processing_accelerator = 0x12;
  const unsigned base_class = attribute_of(device, "class") >> 16;
  return base_class == display_controller || base_class == processing_accelerator;
}

BusCard card_at(const fs::path& device, const fs::path& root) {
  BusCard card;
  card.pci_address = device.filename();
  card.vendor = static_cast<std::uint16_t>(attribute_of(device, "vendor"));
  card.product = static_cast<std::uint16_t>(attribute_of(device, "device"));
  std::error_code ignored;
  card.driver = fs::read_symlink(device / "driver", ignored).filename();
  std::ifstream(device / "driver/module/version") >> card.driver_version;

  // A card without a link of its own reads as all ones.
  constexpr unsigned widest_link = 32;
  const unsigned lanes = attribute_of(device, "current_link_width");
  const unsigned most_lanes = attribute_of(device, "max_link_width");
  if (lanes > 0 && lanes <= most_lanes && most_lanes <= widest_link) {
    card.lanes = lanes;
    card.most_lanes = most_lanes;
  }
  for (const fs::path& node : listing_of(device / "drm")) {
    if (!node.filename().native().starts_with("renderD")) continue;
    card.render_node = root / "dev/dri" / node.filename();
    card.may_open_render_node = ::access(card.render_node.c_str(), R_OK | W_OK) == 0;
  }
  return card;
}

CacheFolder survey_cache() {
  CacheFolder cache;
  const auto folder = user_cache_folder();
  if (!folder) return cache;
  cache.path = *folder / "hoist";

  fs::path nearest = cache.path;
  while (!is_present(nearest) && nearest.has_relative_path()) nearest = nearest.parent_path();
  std::error_code error;
  cache.is_writable =
      fs::is_directory(nearest, error) && ::access(nearest.c_str(), W_OK | X_OK) == 0;

  // The folder may hold more than the library's own files.
  std::vector<fs::path> files{cache.path / "links", cache.path / "tuning"};
  for (const char* name : {"probes", "memos"}) {
    const std::vector<fs::path> more = listing_of(cache.path / name);
    files.insert(files.end(), more.begin(), more.end());
  }
  for (const fs::path& file : files) {
    const std::uintmax_t bytes = fs::file_size(file, error);
    if (error) continue;
    ++cache.files;
    cache.bytes += bytes;
  }
  return cache;
}

}  // namespace

Machine describe_machine(const std::filesystem::path& root) {
  Machine machine;
  machine.processors = processor_count();
  machine.ram_bytes = physical_memory(root);
  if (const std::uint64_t limit = cgroup_memory_limit(root); limit < machine.ram_bytes) {
    machine.cgroup_bytes = limit;
  }
  if (rlimit limit{}; ::getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    machine.memlock_bytes = limit.rlim_cur;
  }
  for (const fs::path& device : listing_of(root / "sys/bus/pci/devices")) {
    if (is_card(device)) machine.cards.push_back(card_at(device, root));
  }
  machine.cache = survey_cache();
  return machine;
}

}  // namespace hoist
