// The `webgpu` backend: any GPU with a Vulkan driver, through wgpu-native.
#include <optional>

#include "hoist/plugin.hpp"
#include "webgpu/device.hpp"
#include "webgpu/discovery.hpp"

namespace hoist::webgpu {
namespace {

class Backend final : public plugin::Backend {
 public:
  explicit Backend(const plugin::Host& host) : host_(host), api_{library_of(host)} {
    const WithoutSelectionLayer quiet;
    cards_ = find_cards(api_, vulkan_.emplace());
  }

  [[nodiscard]] std::uint32_t device_count() const noexcept override {
    return static_cast<std::uint32_t>(cards_.size());
  }
  void describe(std::uint32_t index, hoist_device_info& info) override {
    info = cards_[index].info;
  }
  std::unique_ptr<plugin::Device> open(std::uint32_t index) override {
    return std::make_unique<Device>(api_, *vulkan_, cards_[index], host_);
  }

 private:
  static plugin::Library library_of(const plugin::Host& host) {
    host.allow_options({"library"});
    return open_library(host.text("library"));
  }

  const plugin::Host host_;
  const Api api_;
  std::optional<Vulkan> vulkan_;
  std::vector<Card> cards_;
};

}  // namespace
}  // namespace hoist::webgpu

const hoist_plugin* hoist_plugin_entry(std::uint16_t /*abi_major*/, std::uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::webgpu::Backend>("webgpu");
}
