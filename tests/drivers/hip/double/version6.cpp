#include "api.hpp"

hoist::drivers::Profile hoist::drivers::profile() {
  return hip::make_profile("HIP6_DOUBLE", "60342134");
}

extern "C" hipError_t new_properties(void* properties,
                                     int device) __asm__("hipGetDevicePropertiesR0600")
    __attribute__((visibility("default")));
hipError_t new_properties(void* properties, int device) {
  return hoist::drivers::hip::fill_properties("hipGetDevicePropertiesR0600", properties, device,
                                              1472, 1160);
}
