
// The plugin's own kernels, which follow convert_math.wgsl. Each item makes one word of the
// destination, and keeps those of its bytes that lie outside the range.

struct Job {
  bytes: u32,   // how many are written
  operand: u32, // the bytes of a patch, or the bits of a conversion's scale
  to_dtype: u32,
  from_dtype: u32,
  to_start: u32, // in bytes, within the bindings
  from_start: u32,
}

@group(0) @binding(0) var<storage, read_write> destination: array<u32>;
@group(0) @binding(1) var<storage, read_write> source: array<u32>;
@group(0) @binding(2) var<uniform> job: Job;

override group_size_x: u32;

// The bytes of the destination that an item writes, all in one word. None if `end <= start`.
struct Share {
  start: u32,
  end: u32,
}

fn share_of(item: u32) -> Share {
  let word_start = (job.to_start / 4 + item) * 4;
  return Share(max(word_start, job.to_start), min(word_start + 4, job.to_start + job.bytes));
}

// `bits` holds the first byte lowest.
fn store(share: Share, bits: u32) {
  let word = share.start / 4;
  let count = share.end - share.start;
  if count == 4 {
    destination[word] = bits;
  } else {
    destination[word] = insertBits(destination[word], bits, share.start % 4 * 8, count * 8);
  }
}

@compute @workgroup_size(group_size_x)
fn patch_word(@builtin(global_invocation_id) id: vec3u) {
  if id.x == 0 { store(share_of(0), job.operand); }
}

@compute @workgroup_size(group_size_x)
fn move_bytes(@builtin(global_invocation_id) id: vec3u) {
  let share = share_of(id.x);
  if share.end <= share.start { return; }
  let first = job.from_start + (share.start - job.to_start);
  let last = first + (share.end - share.start) - 1;
  let shift = first % 4 * 8;
  var bits = source[first / 4] >> shift;
  if last / 4 != first / 4 { bits |= source[last / 4] << (32 - shift); }
  store(share, bits);
}

@compute @workgroup_size(group_size_x)
fn convert(@builtin(global_invocation_id) id: vec3u) {
  let share = share_of(id.x);
  if share.end <= share.start { return; }
  let to_bytes = element_bytes(job.to_dtype);
  let from_bytes = element_bytes(job.from_dtype);
  var at = job.from_start + (share.start - job.to_start) / to_bytes * from_bytes;
  var bits = 0u;
  for (var made = 0u; made < share.end - share.start; made += to_bytes) {
    let element = (source[at / 4] >> (at % 4 * 8)) & (0xffffffffu >> (32 - from_bytes * 8));
    bits |= convert_bits(element, job.to_dtype, job.from_dtype, job.operand) << (made * 8);
    at += from_bytes;
  }
  store(share, bits);
}
