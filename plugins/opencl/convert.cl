// Follows common/convert_math.h, whose integer arithmetic needs no cl_khr_fp16.

// One kernel serves every pair, since the driver compiles it on the user's time. The offsets are
// arguments because they need not be aligned as a sub-buffer must.
kernel void hoist_convert(global uchar* to, ulong to_offset, const global uchar* from,
                          ulong from_offset, ulong count, uint to_dtype, uint from_dtype,
                          uint scale) {
  const ulong index = get_global_id(0);
  if (index < count) {
    hoist_convert_element(to + to_offset, from + from_offset, index, to_dtype, from_dtype, scale);
  }
}
