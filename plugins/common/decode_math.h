/* The arithmetic of hoist_decoding (plugin.h), in the C of convert_math.h, which comes first.
 *
 * GGUF's blocks are worked out with the device's own floats. That gives the same bits everywhere:
 * no value is subnormal, and every product that feeds another operation is exact, so fusing the two
 * changes nothing. Other scales may be any f32, and take the integer multiplication. */
#ifndef HOIST_DECODE_MATH_H
#define HOIST_DECODE_MATH_H

#ifndef HOIST_CONVERT_MATH_H
#include "common/convert_math.h"
#endif

/* NOLINTBEGIN(modernize-use-using,performance-enum-size): this is C. */
typedef const HOIST_GLOBAL unsigned char* hoist_bytes;

/* In the order of `packings` (packing.hpp). */
enum {
  HOIST_MATH_SCALED_E4M3FN,
  HOIST_MATH_SCALED_E5M2,
  HOIST_MATH_SCALED_INT8,
  HOIST_MATH_MXFP8,
  HOIST_MATH_NVFP4,
  HOIST_MATH_Q4_0,
  HOIST_MATH_Q4_1,
  HOIST_MATH_Q5_0,
  HOIST_MATH_Q5_1,
  HOIST_MATH_Q8_0,
  HOIST_MATH_Q2_K,
  HOIST_MATH_Q3_K,
  HOIST_MATH_Q4_K,
  HOIST_MATH_Q5_K,
  HOIST_MATH_Q6_K
};
/* NOLINTEND(modernize-use-using,performance-enum-size) */

/* ---- GGUF. Each function gives element `i` of a block, whose fields its comment lists. ------ */

/* Blocks have no alignment. */
HOIST_MATH float hoist_half(hoist_bytes at) {
  return HOIST_AS_FLOAT(hoist_widen(at[0] | (hoist_u32)at[1] << 8, HOIST_MATH_F16));
}

/* Field `i` of those `width` bits wide that fill runs of `run` bytes: first the lowest field of
 * each byte of a run, then the next above it, and then on to the next run. */
HOIST_MATH int hoist_field(hoist_bytes at, hoist_u32 i, hoist_u32 width, hoist_u32 run) {
  const hoist_u32 fields = 8 / width;
  return (at[i / (run * fields) * run + i % run] >> (i / run % fields * width)) &
         ((1 << width) - 1);
}

/* 32 top bits, then 32 nibbles. */
HOIST_MATH int hoist_five_bits(hoist_bytes at, hoist_u32 i) {
  return hoist_field(at, i, 1, 1) << 4 | hoist_field(at + 4, i, 4, 16);
}

/* A scale, maybe a minimum, and 32 codes. */
HOIST_MATH float hoist_small_block(hoist_bytes data, hoist_u64 index, hoist_u32 layout) {
  const hoist_u32 i = (hoist_u32)(index % 32);
  if (layout == HOIST_MATH_Q8_0) {
    hoist_bytes block = data + index / 32 * 34;
    return hoist_half(block) * (float)(signed char)block[2 + i];
  }
  const int has_minimum = layout == HOIST_MATH_Q4_1 || layout == HOIST_MATH_Q5_1 ? 1 : 0;
  hoist_bytes block = data + index / 32 * (18 + 2 * (layout - HOIST_MATH_Q4_0));
  hoist_bytes codes = block + (has_minimum != 0 ? 4 : 2);
  const int code =
      layout >= HOIST_MATH_Q5_0 ? hoist_five_bits(codes, i) : hoist_field(codes, i, 4, 16);
  if (has_minimum != 0) return hoist_half(block) * (float)code + hoist_half(block + 2);
  return hoist_half(block) * (float)(code - (layout == HOIST_MATH_Q5_0 ? 16 : 8));
}

/* 16 pairs of nibbles (scale, minimum), codes of 2 bits, the unit of each kind of nibble. */
HOIST_MATH float hoist_q2_k(hoist_bytes block, hoist_u32 i) {
  const int pair = block[i / 16];
  return hoist_half(block + 80) * (float)(pair & 15) * (float)hoist_field(block + 16, i, 2, 32) -
         hoist_half(block + 82) * (float)(pair >> 4);
}

/* The codes' top bits, their low 2 bits, 16 scales as 4 low and 2 high bits, their unit. */
HOIST_MATH float hoist_q3_k(hoist_bytes block, hoist_u32 i) {
  const int code = hoist_field(block, i, 1, 32) << 2 | hoist_field(block + 32, i, 2, 32);
  const int scale = hoist_field(block + 96, i / 16, 4, 8) | hoist_field(block + 104, i / 16, 2, 4)
                                                                << 4;
  return hoist_half(block + 108) * (float)(scale - 32) * (float)(code - 4);
}

/* Two units, then 8 scales and 8 minima of 6 bits. The last four of each keep their top bits above
 * the first four. The codes are the caller's. */
HOIST_MATH float hoist_scale_and_shift(hoist_bytes block, hoist_u32 i, int code) {
  hoist_bytes own = block + 4 + i / 32 % 4;
  const int scale = i < 128 ? own[0] & 63 : (own[0] >> 6 << 4 | (own[8] & 15));
  const int minimum = i < 128 ? own[4] & 63 : (own[4] >> 6 << 4 | own[8] >> 4);
  return hoist_half(block) * (float)scale * (float)code - hoist_half(block + 2) * (float)minimum;
}

/* The codes' low 4 bits, their high 2 bits, 16 signed scales, their unit. */
HOIST_MATH float hoist_q6_k(hoist_bytes block, hoist_u32 i) {
  const int code = hoist_field(block, i, 4, 64) | hoist_field(block + 128, i, 2, 32) << 4;
  return hoist_half(block + 208) * (float)(signed char)block[192 + i / 16] * (float)(code - 32);
}

HOIST_MATH float hoist_large_block(hoist_bytes data, hoist_u64 index, hoist_u32 layout) {
  const hoist_u64 number = index / 256;
  const hoist_u32 i = (hoist_u32)(index % 256);
  if (layout == HOIST_MATH_Q2_K) return hoist_q2_k(data + number * 84, i);
  if (layout == HOIST_MATH_Q3_K) return hoist_q3_k(data + number * 110, i);
  if (layout == HOIST_MATH_Q6_K) return hoist_q6_k(data + number * 210, i);
  hoist_bytes block = data + number * (layout == HOIST_MATH_Q4_K ? 144 : 176);
  const int code = layout == HOIST_MATH_Q4_K
                       ? hoist_field(block + 16, i, 4, 32)
                       : hoist_field(block + 16, i, 1, 32) << 4 | hoist_field(block + 48, i, 4, 32);
  return hoist_scale_and_shift(block, i, code);
}

/* ---- Scales beside the data. These give the bits of an f32. --------------------------------- */

/* `scale_bytes` tells whether there is no scale, one, or one for each row. */
HOIST_MATH hoist_u32 hoist_scaled(hoist_bytes data, hoist_bytes scales, hoist_u64 scale_bytes,
                                  hoist_u64 index, hoist_u64 columns, hoist_u32 layout) {
  const hoist_u32 value = layout == HOIST_MATH_SCALED_INT8
                              ? HOIST_AS_BITS((float)(signed char)data[index])
                              : hoist_widen(data[index], HOIST_MATH_E4M3FN + layout);
  if (scale_bytes == 0) return value;
  const hoist_u64 row = scale_bytes > 4 ? index / columns : 0;
  return hoist_multiply(value, hoist_load(scales, row, HOIST_MATH_F32));
}

/* Where the scale of a block lies: in tiles of 128 rows by 4 blocks, each in 32 lines of 16. */
HOIST_MATH hoist_u64 hoist_swizzle(hoist_u64 row, hoist_u64 block, hoist_u64 blocks_in_row) {
  const hoist_u64 tile = row / 128 * ((blocks_in_row + 3) / 4) + block / 4;
  return tile * 512 + row % 32 * 16 + row % 128 / 32 * 4 + block % 4;
}

HOIST_MATH hoist_u32 hoist_mxfp8(hoist_bytes data, hoist_bytes scales, hoist_u64 row,
                                 hoist_u64 column, hoist_u64 columns) {
  const hoist_u64 blocks = (columns + 31) / 32;
  const hoist_u32 exponent = scales[hoist_swizzle(row, column / 32, blocks)];
  if (exponent == 255) return HOIST_F32_NAN;
  return hoist_multiply(hoist_widen(data[row * blocks * 32 + column], HOIST_MATH_E4M3FN),
                        exponent == 0 ? HOIST_F32_UNIT / 2 : exponent << 23);
}

/* The even element of a pair is the high nibble. The two scales are multiplied first. */
HOIST_MATH hoist_u32 hoist_nvfp4(hoist_bytes data, hoist_bytes scales, hoist_u32 shared_scale,
                                 hoist_u64 row, hoist_u64 column, hoist_u64 columns) {
  const hoist_u64 blocks = (columns + 15) / 16;
  const hoist_u32 pair = data[row * blocks * 8 + column / 2];
  const hoist_u32 code = column % 2 == 0 ? pair >> 4 : pair & 15;
  const hoist_u32 value = (code & 8) << 28 | hoist_widen_finite(code & 7, 1, 1);
  const hoist_u32 scale =
      hoist_widen(scales[hoist_swizzle(row, column / 16, blocks)], HOIST_MATH_E4M3FN);
  return hoist_multiply(value, hoist_multiply(shared_scale, scale));
}

/* Element `index` of a weight, in row-major order, as the bits of an f32. */
HOIST_MATH hoist_u32 hoist_decode_element(hoist_bytes data, hoist_bytes scales,
                                          hoist_u64 scale_bytes, hoist_bytes second_scale,
                                          hoist_u64 index, hoist_u64 columns, hoist_u32 layout) {
  if (layout >= HOIST_MATH_Q2_K) return HOIST_AS_BITS(hoist_large_block(data, index, layout));
  if (layout >= HOIST_MATH_Q4_0) return HOIST_AS_BITS(hoist_small_block(data, index, layout));
  if (layout < HOIST_MATH_MXFP8) {
    return hoist_scaled(data, scales, scale_bytes, index, columns, layout);
  }
  const hoist_u64 row = index / columns;
  const hoist_u64 column = index - row * columns;
  if (layout == HOIST_MATH_MXFP8) return hoist_mxfp8(data, scales, row, column, columns);
  const hoist_u32 shared_scale = hoist_load(second_scale, 0, HOIST_MATH_F32);
  return hoist_nvfp4(data, scales, shared_scale, row, column, columns);
}

#endif
