// The `sim` backend: simulated accelerators with separate memory and a paced link.
#include <deque>
#include <fstream>

#include "device.hpp"
#include "hoist/plugin.hpp"

namespace hoist::sim {
namespace {

class Backend final : public plugin::Backend {
 public:
  explicit Backend(plugin::Host host) : options_(host) {
    if (options_.devices == 0) throw plugin::Error(HOIST_UNAVAILABLE, "backends.sim.devices is 0");
    for (std::uint32_t index = 0; index < options_.devices; ++index) {
      hardware_.emplace_back(options_, pinned_, ledger_, index);
    }
  }
  ~Backend() override {
    if (options_.report_file.empty()) return;
    std::ofstream report(options_.report_file);
    report << "devices " << ledger_.devices << "\nblocks " << ledger_.blocks << "\npins "
           << ledger_.pins << "\nstreams " << ledger_.streams << "\ntimestamps "
           << ledger_.timestamps << '\n';
    for (const Hardware& hardware : hardware_) {
      if (!hardware.failed_hook().empty()) report << "failed " << hardware.failed_hook() << '\n';
    }
  }

  [[nodiscard]] std::uint32_t device_count() const noexcept override { return options_.devices; }
  void describe(std::uint32_t index, hoist_device_info& info) override {
    hardware_[index].count("describe");
    Device::describe(options_, info);
  }
  std::unique_ptr<plugin::Device> open(std::uint32_t index) override {
    hardware_[index].enter("open");
    return std::make_unique<Device>(hardware_[index], index);
  }

 private:
  Options options_;
  on_host::PinnedRanges pinned_;
  Ledger ledger_;
  std::deque<Hardware> hardware_;
};

}  // namespace
}  // namespace hoist::sim

const hoist_plugin* hoist_plugin_entry(uint16_t /*abi_major*/, uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::sim::Backend>("sim");
}
