// The `xpu` backend: Intel GPUs, through Level Zero.
#include <map>
#include <mutex>

#include "common/driver.hpp"
#include "hoist/plugin.hpp"
#include "xpu/device.hpp"
#include "xpu/discovery.hpp"

namespace hoist::xpu {
namespace {

class Backend final : public plugin::Backend {
 public:
  explicit Backend(const plugin::Host& host) : Backend(host, Options(host)) {}

  [[nodiscard]] std::uint32_t device_count() const noexcept override {
    return static_cast<std::uint32_t>(cards_.size());
  }
  void describe(std::uint32_t index, hoist_device_info& info) override {
    info = cards_[index].info;
  }

  std::unique_ptr<plugin::Device> open(std::uint32_t index) override {
    const Card& card = cards_[index];
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Context> context = contexts_[card.driver].lock();
    if (!context) contexts_[card.driver] = context = std::make_shared<Context>(api_, card.driver);
    return std::make_unique<Device>(host_, api_, card, std::move(context));
  }

 private:
  struct Options {
    explicit Options(const plugin::Host& host)
        : library(host.text("library", "libze_loader.so.1")),
          copy_engine(host.flag("copy_engine", true)) {
      host.allow_options({"library", "copy_engine"});
    }
    std::string library;
    bool copy_engine;
  };

  Backend(const plugin::Host& host, const Options& options)
      : host_(host),
        api_{common::open_library("Level Zero loader", {options.library})},
        cards_(find_cards(api_, options.copy_engine)) {}

  const plugin::Host host_;
  const Api api_;
  const std::vector<Card> cards_;
  std::mutex mutex_;  // guards contexts_
  std::map<ze_driver_handle_t, std::weak_ptr<Context>> contexts_;
};

}  // namespace
}  // namespace hoist::xpu

const hoist_plugin* hoist_plugin_entry(std::uint16_t /*abi_major*/, std::uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::xpu::Backend>("xpu");
}
