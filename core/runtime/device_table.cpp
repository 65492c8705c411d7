#include "runtime/device_table.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/shared_object.hpp"
#include "hoist/text.hpp"
#include "policy/hardware.hpp"

namespace hoist::runtime {
namespace {

/// Why it cannot be the best device, or nothing.
std::string objection_to(DeviceState& device, bool is_listed, const Log& log) try {
  if (device.mode() == Mode::disabled) return "its mode is disabled";
  if (device.info().simulated && !is_listed) return "it is simulated, and not in plugins.prefer";
  if (device.is_lost()) return "it is lost";
  if (!device.info().software) device.open();
  return {};
} catch (const Error& error) {
  log(LogLevel::warning, "{}; looking for another device", error.what());
  return error.what();
}

/// By index or UUID, or else the first. Null if there is no such.
DevicePtr selected(const std::vector<DevicePtr>& devices, std::string_view selector) {
  for (const DevicePtr& device : devices) {
    const DeviceInfo& info = device->info();
    if (selector.empty() || selector == std::to_string(info.index) || selector == info.uuid) {
      return device;
    }
  }
  return nullptr;
}

/// Of one backend's devices, of which there are some.
std::string inventory_of(const std::vector<DevicePtr>& devices) {
  const DeviceInfo& last = devices.back()->info();
  if (devices.size() == 1) return fmt::format("{} has only {}", last.backend, last.id);
  return fmt::format("{0} has {1} devices, {0}:0 to {2}", last.backend, devices.size(), last.id);
}

[[noreturn]] void fail_unavailable(std::string_view id, std::string_view why) {
  fail(ErrorCode::not_found, "device \"{}\" is unavailable: {}", printable(id), why);
}

}  // namespace

DeviceTable::DeviceTable(const std::shared_ptr<const config::Settings>& settings,
                         const backend::Environment& environment, Commons commons)
    : settings_(settings),
      commons_(std::move(commons)),
      registry_(settings, library_folder() / "hoist", environment) {
  warn_of_unknown_backends();
}

// One config may serve machines with different plugins, so a name in `plugins.prefer` is no typo.
void DeviceTable::warn_of_unknown_backends() const {
  std::vector<std::string> known = registry_.names();
  known.insert(known.end(), settings_->plugins.prefer.begin(), settings_->plugins.prefer.end());
  const auto check = [&](const char* table, const std::string& name) {
    if (std::ranges::count(known, name.substr(0, name.find(':'))) > 0) return;
    commons_.log(LogLevel::warning, "{}.{}: no plugin of that name was found", table, name);
  };
  for (const auto& [name, options] : settings_->backends) check("backends", name);
  for (const auto& [name, device] : settings_->devices) check("devices", name);
  const config::PluginSettings& plugins = settings_->plugins;
  for (const auto& [name, digest] : plugins.sha256) check("plugins.sha256", name);
  for (const std::string& name : plugins.disabled) check("plugins.disabled", name);
  for (const std::string& name : plugins.allowed.value_or(known)) check("plugins.allowed", name);
}

// A backend without any device gets no warning, for the same reason.
void DeviceTable::warn_of_absent_devices(const std::vector<DevicePtr>& devices) const {
  if (devices.empty()) return;
  const std::string prefix = devices.front()->info().backend + ':';
  for (const auto& [name, settings] : settings_->devices) {
    if (!name.starts_with(prefix) || selected(devices, name.substr(prefix.size()))) continue;
    commons_.log(LogLevel::warning, "devices.\"{}\" has no effect: {}", name,
                 inventory_of(devices));
  }
}

std::shared_ptr<memory::Budget> DeviceTable::hardware_of(const DeviceInfo& device) const {
  if (device.shares_host_memory) return commons_.host_budget;
  for (const auto& [backend, others] : started_) {
    for (const DevicePtr& other : others) {
      if (policy::is_same_hardware(device, other->info())) return other->hardware();
    }
  }
  return std::make_shared<memory::Budget>(device.total_bytes);
}

std::vector<DevicePtr> DeviceTable::start_with_disabled(const std::string& backend) {
  commons_.birthplace.refuse_if_inherited();
  const auto& started = registry_.start(backend).backend;
  const std::lock_guard lock(mutex_);
  std::vector<DevicePtr>& devices = started_[backend];
  if (started && devices.empty()) {
    for (const backend::Description& device : started->devices()) {
      const DeviceInfo& info = device.info;
      devices.push_back(std::make_shared<DeviceState>(
          started, info.index, settings_->device(backend, info.index, info.uuid), hardware_of(info),
          commons_));
    }
    warn_of_absent_devices(devices);
  }
  return devices;
}

std::vector<DevicePtr> DeviceTable::start(const std::string& backend) {
  std::vector<DevicePtr> devices = start_with_disabled(backend);
  std::erase_if(devices, [](const DevicePtr& device) { return !device->is_enabled(); });
  return devices;
}

std::string DeviceTable::why_none_of(const std::string& backend) {
  const backend::Registry::Started& started = registry_.start(backend);
  return started.backend ? "the config has enabled = false for its devices" : started.plugin.reason;
}

std::vector<DevicePtr> DeviceTable::started() {
  std::vector<DevicePtr> devices;
  const std::lock_guard lock(mutex_);
  for (const auto& [backend, some] : started_)
    devices.insert(devices.end(), some.begin(), some.end());
  return devices;
}

std::vector<DevicePtr> DeviceTable::opened() {
  std::vector<DevicePtr> devices = started();
  std::erase_if(devices, [](const DevicePtr& device) { return !device->is_open(); });
  return devices;
}

std::vector<DevicePtr> DeviceTable::all() {
  std::vector<DevicePtr> devices;
  const auto standing = [](const DevicePtr& device) { return policy::standing(device->info()); };
  for (const std::string& backend : registry_.names()) {
    for (const DevicePtr& device : start(backend)) {
      devices.insert(std::ranges::upper_bound(devices, standing(device), {}, standing), device);
    }
  }
  return devices;
}

std::vector<DevicePtr> DeviceTable::distinct() {
  std::vector<DevicePtr> devices;
  for (DevicePtr& device : all()) {
    const auto is_twin = [&](const DevicePtr& better) {
      return policy::is_same_hardware(device->info(), better->info());
    };
    if (device->mode() == config::Mode::disabled || device->is_lost()) continue;
    if (policy::standing(device->info()) > 0 || std::ranges::any_of(devices, is_twin)) continue;
    devices.push_back(std::move(device));
  }
  return devices;
}

std::vector<DevicePtr> DeviceTable::of_backend(std::string_view name) {
  const std::string backend = config::parse_device_name(name, settings_->plugins).backend;
  std::vector<DevicePtr> devices = start(backend);
  if (devices.empty()) fail_unavailable(name, why_none_of(backend));
  return devices;
}

DevicePtr DeviceTable::find(std::string_view id) {
  const auto [backend, selector] = config::parse_device_name(id, settings_->plugins);
  const std::vector<DevicePtr> devices = start_with_disabled(backend);
  if (devices.empty()) fail_unavailable(id, why_none_of(backend));
  DevicePtr device = selected(devices, selector);
  if (!device) {
    fail(ErrorCode::not_found, "there is no device \"{}\": {}", printable(id),
         inventory_of(devices));
  }
  if (!device->is_enabled()) fail_unavailable(id, "the config has enabled = false for it");
  return device;
}

std::pair<DevicePtr, std::string> DeviceTable::choose_best() {
  const std::vector<std::string>& prefer = settings_->plugins.prefer;
  const std::vector<std::string> installed = registry_.names();
  std::string passed_over;
  const auto pass_over = [&](std::string_view what, std::string_view why) {
    passed_over += printable(fmt::format("; {}: {}", what, why));
  };

  DevicePtr software;
  auto next_listed = prefer.begin();
  for (const std::string& backend : installed) {
    const auto listed = std::find(next_listed, prefer.end(), backend);
    if (listed != prefer.end()) {
      for (; next_listed != listed; ++next_listed) {
        if (std::ranges::count(installed, *next_listed) > 0) continue;
        pass_over(*next_listed, "no such plugin is installed");
      }
      ++next_listed;
    }
    const std::vector<DevicePtr> devices = start(backend);
    if (devices.empty()) pass_over(backend, why_none_of(backend));
    for (const DevicePtr& device : devices) {
      const std::string objection = objection_to(*device, listed != prefer.end(), commons_.log);
      if (objection.empty() && !device->info().software) return {device, passed_over};
      if (objection.empty() && !software) software = device;
      pass_over(device->info().id, objection.empty() ? "it is software on the CPU" : objection);
    }
  }
  if (!software) fail(ErrorCode::not_found, "no plugin has a real device{}", passed_over);
  return {software, passed_over};
}

DevicePtr DeviceTable::best() {
  const std::lock_guard lock(best_mutex_);
  if (best_ && !best_->is_lost()) return best_;
  auto [best, passed_over] = choose_best();
  why_best_ = fmt::format("the best device is {}{}", best->info().id, passed_over);
  if (!passed_over.empty()) commons_.log(LogLevel::info, "{}", why_best_);
  return best_ = std::move(best);
}

std::string DeviceTable::why_best() {
  best();
  const std::lock_guard lock(best_mutex_);
  return why_best_;
}

void DeviceTable::close() noexcept {
  for (const DevicePtr& device : started()) device->close();
}

}  // namespace hoist::runtime
