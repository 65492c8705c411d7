// Runs the backend suite as GoogleTest cases.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hoist/conformance.hpp"

namespace hoist::drivers {

inline std::string plugin_file(const std::string& name) {
  return PLUGIN_FOLDER "/libhoist-" + name + ".so";
}

struct Suite {
  std::string label;  ///< names the tests: LABEL.CASE
  std::string plugin;
  conformance::Host::Options options{};
  /// Exactly the cases that are skipped, each by its name or the beginning of several.
  std::vector<std::string> skips{};
  /// Not the first, on which a plugin that forgets to choose a device would get by.
  std::uint32_t device = 1;

  // For a plugin on a double, whose devices then have 256 MiB. A violation or a leak fails.
  std::string double_file{};
  std::string double_settings{};
  int lost_code = 0;  ///< the vendor's code for a lost device
  void (*prepare)() = nullptr;
};

/// Call it as `const bool added = add_suite({...});`, outside any function.
bool add_suite(const Suite& suite);

}  // namespace hoist::drivers
