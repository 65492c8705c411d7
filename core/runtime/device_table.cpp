#include "runtime/device_table.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/shared_object.hpp"
#include "hoist/text.hpp"

namespace hoist::runtime {

DeviceTable::DeviceTable(const std::shared_ptr<const config::Settings>& settings,
                         const backend::Environment& environment, Commons commons)
    : settings_(settings),
      commons_(std::move(commons)),
      registry_(settings, library_folder() / "hoist", environment) {}

std::vector<DevicePtr> DeviceTable::start(const std::string& backend) {
  const auto& started = registry_.start(backend).backend;
  const std::lock_guard lock(mutex_);
  std::vector<DevicePtr>& devices = started_[backend];
  if (started && devices.empty()) {
    for (const backend::Description& device : started->devices()) {
      const DeviceInfo& info = device.info;
      devices.push_back(std::make_shared<DeviceState>(
          started, info.index, settings_->device(backend, info.index, info.uuid), commons_));
    }
  }
  return devices;
}

std::vector<DevicePtr> DeviceTable::all() {
  std::vector<DevicePtr> devices;
  for (const std::string& backend : registry_.names()) {
    for (DevicePtr& device : start(backend)) devices.push_back(std::move(device));
  }
  std::ranges::stable_partition(devices, [](auto& device) { return !device->info().simulated; });
  return devices;
}

std::vector<DevicePtr> DeviceTable::of_backend(std::string_view name) {
  const std::string backend = config::parse_device_name(name, settings_->plugins).backend;
  std::vector<DevicePtr> devices = start(backend);
  if (devices.empty()) {
    fail(ErrorCode::not_found, "device \"{}\" is unavailable: {}", printable(name),
         registry_.start(backend).plugin.reason);
  }
  return devices;
}

DevicePtr DeviceTable::find(std::string_view id) {
  const std::string selector = config::parse_device_name(id, settings_->plugins).selector;
  const std::vector<DevicePtr> devices = of_backend(id);
  for (const DevicePtr& device : devices) {
    const DeviceInfo& info = device->info();
    if (selector.empty() || selector == std::to_string(info.index) || selector == info.uuid) {
      return device;
    }
  }
  const DeviceInfo& last = devices.back()->info();
  fail(ErrorCode::not_found, "there is no device \"{}\": {} has {}", printable(id), last.backend,
       devices.size() == 1
           ? fmt::format("only {}", last.id)
           : fmt::format("{} devices, {}:0 to {}", devices.size(), last.backend, last.id));
}

DevicePtr DeviceTable::best() {
  const std::lock_guard lock(best_mutex_);
  if (best_) return best_;
  std::string passed_over;
  for (const std::string& backend : registry_.names()) {
    const std::vector<DevicePtr> devices = start(backend);
    if (devices.empty()) {
      passed_over += fmt::format("; {}: {}", backend, registry_.start(backend).plugin.reason);
    } else if (!devices.front()->info().simulated ||
               std::ranges::count(settings_->plugins.prefer, backend) > 0) {
      best_ = devices.front();
      if (!passed_over.empty()) {
        commons_.log(LogLevel::info, "using {}{}", best_->info().id, passed_over);
      }
      return best_;
    }
  }
  fail(ErrorCode::not_found, "no plugin has a real device{}", passed_over);
}

void DeviceTable::close() noexcept {
  std::unique_lock lock(mutex_);
  const auto started = started_;
  lock.unlock();
  for (const auto& [backend, devices] : started) {
    for (const DevicePtr& device : devices) device->close();
  }
}

}  // namespace hoist::runtime
