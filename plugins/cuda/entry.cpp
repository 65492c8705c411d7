#include "cuda/driver.hpp"
#include "hoist/plugin.hpp"

namespace hoist::cuda {
namespace {

struct Backend final : cudalike::Backend {
  explicit Backend(const plugin::Host& host) : cudalike::Backend(host, start(host)) {}

  static std::shared_ptr<cudalike::Driver> start(const plugin::Host& host) {
    const auto library = open_library(host, "NVIDIA driver", {"libcuda.so.1"});
    return Driver::share(library, [&] { return std::make_shared<Driver>(library); });
  }
};

}  // namespace
}  // namespace hoist::cuda

const hoist_plugin* hoist_plugin_entry(std::uint16_t /*abi_major*/, std::uint16_t /*abi_minor*/) {
  return hoist::plugin::table<hoist::cuda::Backend>("cuda");
}
