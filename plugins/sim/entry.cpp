// The `sim` backend: simulated accelerators with separate memory and a paced link.
#include "device.hpp"
#include "hoist/plugin.hpp"

namespace hoist::sim {
namespace {

class Backend final : public plugin::Backend {
 public:
  explicit Backend(plugin::Host host) : options_(host) {
    if (options_.devices == 0) throw plugin::Error(HOIST_UNAVAILABLE, "backends.sim.devices is 0");
  }

  [[nodiscard]] std::uint32_t device_count() const noexcept override { return options_.devices; }
  void describe(std::uint32_t /*index*/, hoist_device_info& info) override {
    Device::describe(options_, info);
  }
  std::unique_ptr<plugin::Device> open(std::uint32_t index) override {
    return std::make_unique<Device>(options_, pinned_, index);
  }

 private:
  Options options_;
  on_host::PinnedRanges pinned_;
};

}  // namespace
}  // namespace hoist::sim

const hoist_plugin* hoist_plugin_entry(uint16_t /*abi_major*/, uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::sim::Backend>("sim");
}
