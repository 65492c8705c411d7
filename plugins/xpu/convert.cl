#include "common/convert_math.h"

// One kernel serves every pair, since the driver compiles it on the user's time. All items take the
// same branches on the dtypes.
kernel void hoist_convert(global uchar* to, const global uchar* from, ulong count, uint to_dtype,
                          uint from_dtype, uint scale) {
  for (ulong index = get_global_id(0); index < count; index += get_global_size(0)) {
    hoist_convert_element(to, from, index, to_dtype, from_dtype, scale);
  }
}
