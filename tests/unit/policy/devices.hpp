// Devices to ask the policy about.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "support/rig.hpp"

namespace hoist::testing_support {

inline DeviceProfile nvidia(const std::string& name, const std::string& capability,
                            std::uint64_t free_bytes = 8 * gib) {
  return {"cuda", name, capability, free_bytes};
}

inline DeviceProfile a100() { return nvidia("NVIDIA A100-SXM4-40GB", "8.0", 40 * gib); }
inline DeviceProfile t4() { return nvidia("Tesla T4", "7.5", 15 * gib); }
inline DeviceProfile gtx_1650() { return nvidia("NVIDIA GeForce GTX 1650", "7.5", 4 * gib); }

/// "WEIGHTS/COMPUTE".
inline std::string held(const DeviceProfile& device, const ModelProfile& model = {},
                        const Policy& policy = {}) {
  const DTypeChoice choice = policy.dtypes(device, model);
  return std::string(name_of(choice.weight_dtype)) + "/" +
         std::string(name_of(choice.compute_dtype));
}

inline auto mentions(const std::string& words) {
  return testing::Contains(testing::HasSubstr(words));
}

}  // namespace hoist::testing_support
