// sums[i] = terms[i] + addend below `count`, with i running over the whole grid, x fastest.
@group(0) @binding(0) var<storage, read_write> terms: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
@group(0) @binding(2) var<uniform> addend: u32;
@group(0) @binding(3) var<uniform> count: u32;

override group_size_x: u32;
override group_size_y: u32;
override group_size_z: u32;

@compute @workgroup_size(group_size_x, group_size_y, group_size_z)
fn conform_add(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  let row = id.z * groups.y * group_size_y + id.y;
  let i = row * groups.x * group_size_x + id.x;
  if i < count { sums[i] = terms[i] + addend; }
}
