// The `cpu` backend: the host's processors and RAM as one device.
#include "device.hpp"
#include "hoist/plugin.hpp"

namespace hoist::cpu {
namespace {

class Backend final : public plugin::Backend {
 public:
  explicit Backend(plugin::Host host) : host_(host) { host_.allow_options({}); }

  [[nodiscard]] std::uint32_t device_count() const noexcept override { return 1; }
  void describe(std::uint32_t /*index*/, hoist_device_info& info) override {
    Device::describe(host_, info);
  }
  std::unique_ptr<plugin::Device> open(std::uint32_t /*index*/) override {
    return std::make_unique<Device>(host_);
  }

 private:
  plugin::Host host_;
};

}  // namespace
}  // namespace hoist::cpu

const hoist_plugin* hoist_plugin_entry(uint16_t /*abi_major*/, uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::cpu::Backend>("cpu");
}
