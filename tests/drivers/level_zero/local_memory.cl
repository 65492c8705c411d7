// Only the signature matters: the double runs a host function of this name.
kernel void local_bytes(global ulong* out, local ulong* scratch) {
  scratch[0] = 0;
  out[0] = scratch[0];
}
