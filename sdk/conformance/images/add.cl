// out[i] = in[i] + addend below `count`, with i running over the whole grid, x fastest.
kernel void conform_add(const global uint* in, global uint* out, uint addend, uint count) {
  const size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
  const size_t i = row * get_global_size(0) + get_global_id(0);
  if (i < count) out[i] = in[i] + addend;
}
