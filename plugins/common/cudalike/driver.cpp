#include "common/cudalike/driver.hpp"

#include <algorithm>
#include <cctype>

#include "common/cudalike/device.hpp"
#include "common/driver.hpp"

namespace hoist::cudalike {

std::shared_ptr<Driver> Driver::share(const plugin::Library& library) {
  struct Registry {
    std::mutex mutex;  // guards drivers
    std::map<const void*, std::weak_ptr<Driver>> drivers;
  };
  static auto& registry = *new Registry;  // never destroyed: hooks may run during exit

  const std::lock_guard lock(registry.mutex);
  auto& slot = registry.drivers[library.identity()];
  auto driver = slot.lock();
  if (driver) return driver;
  try {
    slot = driver = std::make_shared<Driver>(library);
  } catch (const plugin::Error& error) {
    throw plugin::Error(HOIST_UNAVAILABLE, error.what());
  }
  return driver;
}

Driver::Driver(const plugin::Library& library) : api_{library} {
  start();
  int count = 0;
  call(api_.device_count, &count);
  if (count <= 0) {
    throw plugin::Error(HOIST_UNAVAILABLE,
                        std::string("the ") + vendor::product + " finds no device");
  }
  device_count_ = static_cast<std::uint32_t>(count);
}

std::shared_ptr<Context> Driver::context(std::uint32_t index) {
  const std::lock_guard lock(mutex_);
  auto& slot = contexts_[index];
  auto context = slot.lock();
  if (!context) slot = context = std::make_shared<Context>(shared_from_this(), index);
  return context;
}

Backend::Backend(const plugin::Host& host, const std::vector<std::string>& files) : host_(host) {
  host.allow_options({"library"});
  const std::string chosen = host.text("library");
  const plugin::Library library =
      common::open_library(vendor::product, chosen.empty() ? files : std::vector{chosen});
  host.log(HOIST_LOG_DEBUG, "using " + library.name());
  driver_ = Driver::share(library);
}

std::uint32_t Backend::device_count() const noexcept { return driver_->device_count(); }

void Backend::describe(std::uint32_t index, hoist_device_info& info) {
  driver_->describe(index, info);
  std::ranges::transform(info.pci_address, info.pci_address,
                         [](unsigned char letter) { return std::tolower(letter); });
  info.max_allocation_bytes = info.total_bytes;
  info.max_binding_bytes = info.total_bytes;
  info.alignment = 256;
  // Both domains stay 0: pinned memory is portable, and events work between devices.
}

std::unique_ptr<plugin::Device> Backend::open(std::uint32_t index) {
  hoist_device_info info{};
  describe(index, info);
  return std::make_unique<Device>(host_, info, driver_->context(index), driver_->pinned_ranges());
}

}  // namespace hoist::cudalike
