#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backend/registry.hpp"
#include "runtime/device_state.hpp"

namespace hoist::runtime {

using DevicePtr = std::shared_ptr<DeviceState>;

/// Finds the devices of a runtime by name or by preference, starting no more backends than it must.
class DeviceTable {
 public:
  DeviceTable(const std::shared_ptr<const config::Settings>& settings,
              const backend::Environment& environment, Commons commons);

  std::vector<PluginInfo> plugins() { return registry_.plugins(); }
  PluginInfo add_plugin(const std::filesystem::path& file) { return registry_.add(file); }
  std::vector<DevicePtr> all();
  std::vector<DevicePtr> distinct();
  std::vector<DevicePtr> opened();
  /// Never empty: throws the reason if the backend has no device.
  std::vector<DevicePtr> of_backend(std::string_view name);
  DevicePtr find(std::string_view id);
  DevicePtr best();
  /// With the reason for each backend or device that was passed over.
  std::string why_best();

  void close() noexcept;

 private:
  /// Those of its devices that are enabled.
  std::vector<DevicePtr> start(const std::string& backend);
  std::vector<DevicePtr> start_with_disabled(const std::string& backend);
  std::pair<DevicePtr, std::string> choose_best();
  std::string why_none_of(const std::string& backend);
  [[nodiscard]] std::vector<DevicePtr> started();
  [[nodiscard]] std::shared_ptr<memory::Budget> hardware_of(const DeviceInfo& device) const;
  void warn_of_unknown_backends() const;
  void warn_of_absent_devices(const std::vector<DevicePtr>& devices) const;

  std::shared_ptr<const config::Settings> settings_;
  Commons commons_;
  backend::Registry registry_;

  std::mutex best_mutex_;  // guards the next two; taken before mutex_
  DevicePtr best_;
  std::string why_best_;
  std::mutex mutex_;  // guards started_
  std::map<std::string, std::vector<DevicePtr>> started_;
};

}  // namespace hoist::runtime
