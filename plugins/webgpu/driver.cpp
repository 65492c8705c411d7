#include "webgpu/driver.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <vector>

#include "common/driver.hpp"

namespace hoist::webgpu {
namespace {

constexpr std::uint32_t header_version = 27;

std::vector<std::string> usual_files() {
  const std::string name = "libwgpu_native.so";
  Dl_info self{};
  if (dladdr(&header_version, &self) == 0 || self.dli_fname[0] != '/') return {name};
  const std::string plugin = self.dli_fname;
  return {plugin.substr(0, plugin.rfind('/') + 1) + name, name};
}

}  // namespace

plugin::Library open_library(const std::string& file) {
  plugin::Library library =
      common::open_library("wgpu-native", file.empty() ? usual_files() : std::vector{file});
  const std::uint32_t major = library.require<decltype(&wgpuGetVersion)>("wgpuGetVersion")() >> 24;
  if (major != header_version) {
    throw plugin::Error(HOIST_UNAVAILABLE, library.name() + " is wgpu-native " +
                                               std::to_string(major) + ", but the plugin needs " +
                                               std::to_string(header_version) +
                                               "; name such a library in backends.webgpu.library");
  }
  return library;
}

}  // namespace hoist::webgpu
