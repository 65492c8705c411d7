#include <cstddef>

#include "api.hpp"

#if HIP_VERSION_MAJOR == 5
static_assert(sizeof(hipDeviceProp_t) == 792 && offsetof(hipDeviceProp_t, gcnArchName) == 396);
#endif

hoist::drivers::Profile hoist::drivers::profile() {
  return hip::make_profile("HIP5_DOUBLE", "50221153");
}
