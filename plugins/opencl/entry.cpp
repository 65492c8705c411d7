// The `opencl` backend: any device with OpenCL 1.2 or later.
#include "common/driver.hpp"
#include "hoist/plugin.hpp"
#include "opencl/device.hpp"
#include "opencl/discovery.hpp"

namespace hoist::opencl {
namespace {

plugin::Library open_loader(const plugin::Host& host) {
  host.allow_options({"library"});
  return common::open_library("OpenCL loader", {host.text("library", "libOpenCL.so.1")});
}

class Backend final : public plugin::Backend {
 public:
  explicit Backend(const plugin::Host& host)
      : host_(host), api_{open_loader(host)}, cards_(find_cards(api_, host)) {}

  [[nodiscard]] std::uint32_t device_count() const noexcept override {
    return static_cast<std::uint32_t>(cards_.size());
  }
  void describe(std::uint32_t index, hoist_device_info& info) override {
    info = cards_[index].info;
  }
  std::unique_ptr<plugin::Device> open(std::uint32_t index) override {
    return std::make_unique<Device>(host_, api_, cards_[index]);
  }

 private:
  const plugin::Host host_;
  const Api api_;
  const std::vector<Card> cards_;
};

}  // namespace
}  // namespace hoist::opencl

const hoist_plugin* hoist_plugin_entry(std::uint16_t /*abi_major*/, std::uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::opencl::Backend>("opencl");
}
