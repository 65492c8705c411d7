#include "hoist/plugin.hpp"
#include "rocm/driver.hpp"

namespace hoist::rocm {
namespace {

struct Backend final : cudalike::Backend {
  explicit Backend(const plugin::Host& host) : cudalike::Backend(host, start(host)) {}

  static std::shared_ptr<cudalike::Driver> start(const plugin::Host& host) {
    // PyTorch's wheels use the plain name, and AMD's packages may leave /opt/rocm off the path.
    const auto library =
        open_library(host, "HIP runtime",
                     {"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so",
                      "libamdhip64.so.5", "libamdhip64.so"});
    return Driver::share(library, [&] { return std::make_shared<Driver>(library); });
  }
};

}  // namespace
}  // namespace hoist::rocm

const hoist_plugin* hoist_plugin_entry(std::uint16_t /*abi_major*/, std::uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::rocm::Backend>("rocm");
}
