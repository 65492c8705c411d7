// The `cuda` backend: NVIDIA GPUs, through the driver API.
#include "common/cudalike/driver.hpp"
#include "hoist/plugin.hpp"

namespace hoist::cuda {
namespace {

struct Backend final : cudalike::Backend {
  explicit Backend(const plugin::Host& host) : cudalike::Backend(host, {"libcuda.so.1"}) {}
};

}  // namespace
}  // namespace hoist::cuda

const hoist_plugin* hoist_plugin_entry(std::uint16_t /*abi_major*/, std::uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::cuda::Backend>("cuda");
}
