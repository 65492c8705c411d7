// The `rocm` backend: AMD GPUs, through HIP.
#include "common/cudalike/driver.hpp"
#include "hoist/plugin.hpp"

namespace hoist::rocm {
namespace {

struct Backend final : cudalike::Backend {
  // PyTorch's wheels use the plain name, and AMD's packages may leave /opt/rocm off the path.
  explicit Backend(const plugin::Host& host)
      : cudalike::Backend(host,
                          {"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so",
                           "libamdhip64.so.5", "libamdhip64.so"}) {}
};

}  // namespace
}  // namespace hoist::rocm

const hoist_plugin* hoist_plugin_entry(std::uint16_t /*abi_major*/, std::uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::rocm::Backend>("rocm");
}
