// out[i] = in[i] + addend below `count`, with i running over the whole grid, x fastest.
extern "C" __global__ void conform_add(const unsigned* in, unsigned* out, unsigned addend,
                                       unsigned count) {
  const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  const unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
  const unsigned i = (z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x;
  if (i < count) out[i] = in[i] + addend;
}
