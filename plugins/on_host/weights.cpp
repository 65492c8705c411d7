#include "on_host/weights.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "common/packing.hpp"
#include "hoist/cast.hpp"
#include "hoist/layout.hpp"
#include "hoist/low_rank.hpp"
#include "hoist/plugin/error.hpp"
#include "on_host/shares.hpp"

namespace hoist::on_host {
namespace {

/// Below this many multiplications, starting a thread costs more than it saves.
constexpr std::uint64_t products_per_thread = std::uint64_t{8} << 20;
/// A 16-bit weight is widened this many elements at a time, which stay in the second-level cache.
constexpr std::uint64_t tile_elements = std::uint64_t{64} << 10;

void add_to_elements(const LowRank& factors, std::byte* weight, DType dtype, std::uint64_t first,
                     std::uint64_t count) {
  if (dtype == DType::f32) {
    add_low_rank(factors, first, {reinterpret_cast<float*>(weight) + first, count});
    return;
  }
  // The sum is fastest on whole rows.
  const std::uint64_t step =
      tile_elements - (factors.columns < tile_elements ? tile_elements % factors.columns : 0);
  std::vector<float> wide(std::min(step, count));
  for (std::uint64_t done = 0; done < count; done += step) {
    const std::span tile(wide.data(), std::min(step, count - done));
    std::byte* narrow = weight + (first + done) * 2;
    cast(narrow, dtype, tile.data(), DType::f32, tile.size(), {.threads = 1});
    add_low_rank(factors, first + done, tile);
    cast(tile.data(), DType::f32, narrow, dtype, tile.size(), {.threads = 1});
  }
}

}  // namespace

DType dtype_of(hoist_dtype dtype) {
  switch (dtype) {
    case HOIST_DTYPE_F32: return DType::f32;
    case HOIST_DTYPE_F16: return DType::f16;
    case HOIST_DTYPE_BF16: return DType::bf16;
    case HOIST_DTYPE_F8_E4M3FN: return DType::f8_e4m3fn;
    case HOIST_DTYPE_F8_E5M2: return DType::f8_e5m2;
    default:
      throw plugin::Error(HOIST_UNSUPPORTED, "it does not convert dtype " + std::to_string(dtype));
  }
}

Job low_rank_job(const hoist_low_rank& update, Locate locate, unsigned threads) {
  const std::uint64_t rows = update.rows;
  const std::uint64_t columns = update.columns;
  const auto factor = [&](hoist_place place, std::uint64_t length) {
    const std::uint64_t bytes = common::matrix_elements(length, update.rank) * sizeof(float);
    return reinterpret_cast<const float*>(locate(place, bytes));
  };
  const LowRank factors{factor(update.up, rows), factor(update.down, columns), columns,
                        update.rank};
  const std::uint64_t bytes =
      common::matrix_elements(rows, columns) * common::weight_element_bytes(update.dtype);
  std::byte* weight = locate(update.weight, bytes);
  return {weight, bytes, [=, dtype = dtype_of(update.dtype)] {
            const std::uint64_t least_rows = products_per_thread / (columns * factors.rank) + 1;
            in_shares(rows, least_rows, threads, [&](std::uint64_t first, std::uint64_t count) {
              add_to_elements(factors, weight, dtype, first * columns, count * columns);
            });
          }};
}

Job decoding_job(const hoist_decoding& decoding, Locate locate, unsigned threads) {
  static const LayoutRegistry layouts;
  static constexpr float unscaled = 1.0F;

  const common::PackedExtents extents = common::checked_extents(decoding);
  const auto layout = layouts.at(decoding.layout);
  PackedRange range{.shape = {decoding.rows, decoding.columns}};
  range.count = layout->granules(range.shape).count;
  range.data = locate(decoding.data.place, extents.data);
  for (std::size_t i = 0; i + 1 < layout->parts(range.shape).size(); ++i) {
    const std::uint64_t bytes = extents.scales.at(i);
    range.companions.push_back(
        bytes == 0 ? std::as_bytes(std::span<const float>(&unscaled, 1))
                   : std::span<const std::byte>(locate(decoding.scales[i].place, bytes), bytes));
  }
  std::byte* target = locate(decoding.to, extents.to);
  return {target, extents.to, [=, dtype = dtype_of(decoding.to_dtype)] {
            layout->decode(range, target, dtype, {.threads = threads});
          }};
}

}  // namespace hoist::on_host
