// The plugins' own kernels, compiled for the host from their very source, and run item by item over
// the grid that the plugin chose.
#include "engine/own_kernels.hpp"

#include <cstdint>

#include "common/decode_math.h"
#include "common/packing.hpp"
#include "engine/ledger.hpp"

namespace hoist::drivers {
namespace {

thread_local hoist_u64 own_item = 0;
thread_local hoist_u64 all_items = 0;

#define HOIST_KERNEL void
#define HOIST_OWN_ITEM own_item
#define HOIST_ALL_ITEMS all_items
#include "common/kernels.h"

template <class... Parameters, class... Values>
std::function<void()> over_grid(const Launch& launch, void (*kernel)(Parameters...),
                                Values... values) {
  if (launch.items() != std::uint64_t{launch.groups[0]} * launch.group_size[0]) {
    violation("kernels.h", "these kernels stride along x alone");
  }
  return [=, items = launch.items()] {
    all_items = items;
    for (own_item = 0; own_item < items; ++own_item) kernel(values...);
  };
}

/// The buffer at `index`, with the offset that follows it.
unsigned char* claim(Launch& launch, std::size_t index, std::size_t bytes, std::size_t alignment,
                     bool writes = false) {
  if (bytes == 0) return nullptr;
  const auto offset = launch.value<hoist_u64>(index + 1);
  return reinterpret_cast<unsigned char*>(launch.buffer(index, bytes, alignment, writes, offset));
}

unsigned char* claim_array(Launch& launch, std::size_t index, hoist_u64 count, hoist_u32 dtype,
                           bool writes = false) {
  const std::size_t width = hoist_element_bytes(dtype);
  return claim(launch, index, count * width, width, writes);
}

std::function<void()> bind_convert(Launch& launch) {
  const auto count = launch.value<hoist_u64>(4);
  const auto to_dtype = launch.value<hoist_u32>(5);
  const auto from_dtype = launch.value<hoist_u32>(6);
  return over_grid(launch, hoist_convert, claim_array(launch, 0, count, to_dtype, true), 0U,
                   claim_array(launch, 2, count, from_dtype), 0U, count, to_dtype, from_dtype,
                   launch.value<hoist_u32>(7));
}

std::function<void()> bind_decode(Launch& launch) {
  const auto count = launch.value<hoist_u64>(8);
  const auto columns = launch.value<hoist_u64>(9);
  const auto scale_bytes = launch.value<hoist_u64>(10);
  const auto dtype = launch.value<hoist_u32>(11);
  const auto layout = launch.value<hoist_u32>(12);
  const common::Packing& packing = common::packings.at(layout);
  const std::string name(packing.name);
  const hoist_part ample{{}, UINT64_MAX};
  const common::PackedExtents extents = common::checked_extents(
      {0, dtype, name.c_str(), {}, ample, {{{}, scale_bytes}, ample}, count / columns, columns});
  const std::size_t scale_alignment = packing.scaling == common::Scaling::outer ? 4 : 1;
  return over_grid(
      launch, hoist_decode, claim_array(launch, 0, count, dtype, true), 0U,
      claim(launch, 2, extents.data, 1), 0U, claim(launch, 4, extents.scales[0], scale_alignment),
      0U, claim(launch, 6, extents.scales[1], 4), 0U, count, columns, scale_bytes, dtype, layout);
}

std::function<void()> bind_low_rank(Launch& launch) {
  const auto count = launch.value<hoist_u64>(6);
  const auto columns = launch.value<hoist_u64>(7);
  const auto rank = launch.value<hoist_u64>(8);
  const auto dtype = launch.value<hoist_u32>(9);
  return over_grid(launch, hoist_add_low_rank, claim_array(launch, 0, count, dtype, true), 0U,
                   claim_array(launch, 2, count / columns * rank, HOIST_MATH_F32), 0U,
                   claim_array(launch, 4, rank * columns, HOIST_MATH_F32), 0U, count, columns, rank,
                   dtype);
}

template <class... Parameters>
std::vector<std::size_t> sizes_of(void (* /*kernel*/)(Parameters...)) {
  return {sizeof(Parameters)...};
}

}  // namespace

std::map<std::string, Kernel, std::less<>> own_kernels() {
  return {{"hoist_convert", {sizes_of(hoist_convert), bind_convert}},
          {"hoist_decode", {sizes_of(hoist_decode), bind_decode}},
          {"hoist_add_low_rank", {sizes_of(hoist_add_low_rank), bind_low_rank}}};
}

}  // namespace hoist::drivers
