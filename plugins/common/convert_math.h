/* The arithmetic of hoist_conversion (plugin.h), written once for every device.
 *
 * This is the C that C++, CUDA, HIP and OpenCL C have in common, and it includes nothing. Numbers
 * are handled as their bits, with integer operations alone, so no rounding mode, flush-to-zero
 * setting or fused multiply of a device or its compiler can change a result. */
#ifndef HOIST_CONVERT_MATH_H
#define HOIST_CONVERT_MATH_H

#if defined(__OPENCL_C_VERSION__)
#define HOIST_MATH static inline __attribute__((always_inline))
#define HOIST_GLOBAL __global
#elif defined(__CUDA__) || defined(__CUDACC__) || defined(__HIP__)
#define HOIST_MATH static inline __attribute__((device, always_inline))
#define HOIST_GLOBAL
#else
#define HOIST_MATH static inline
#define HOIST_GLOBAL
#endif

/* For the headers that build on this one. */
#if defined(__OPENCL_C_VERSION__)
#define HOIST_AS_FLOAT(bits) as_float(bits)
#define HOIST_AS_BITS(value) as_uint(value)
#define HOIST_FMA fma
#else
#define HOIST_AS_FLOAT(bits) __builtin_bit_cast(float, bits)
#define HOIST_AS_BITS(value) __builtin_bit_cast(hoist_u32, value)
#define HOIST_FMA __builtin_fmaf
#endif

/* NOLINTBEGIN(modernize-use-using,performance-enum-size): this is C. */
typedef unsigned int hoist_u32;
typedef unsigned long hoist_u64; /* 64 bits in OpenCL C, and wherever Hoist runs */

/* The values of HOIST_DTYPE_*. */
enum { HOIST_MATH_F32, HOIST_MATH_F16, HOIST_MATH_BF16, HOIST_MATH_E4M3FN, HOIST_MATH_E5M2 };
/* NOLINTEND(modernize-use-using,performance-enum-size) */

#define HOIST_F32_SIGN 0x80000000U
#define HOIST_F32_ONE 0x3f800000U
#define HOIST_F32_448 0x43e00000U /* the largest e4m3fn */
#define HOIST_F32_INFINITY 0x7f800000U
#define HOIST_F32_NAN 0x7fc00000U
#define HOIST_F32_UNIT 0x00800000U /* the leading bit of a significand */

/* value / 2^shift, to nearest and ties to even. `value` is below 2^62, and `shift` at least 1. */
HOIST_MATH hoist_u32 hoist_round_shift(hoist_u64 value, int shift) {
  if (shift > 62) return 0;
  const hoist_u64 odd = (value >> shift) & 1;
  return (hoist_u32)((value + ((hoist_u64)1 << (shift - 1)) - 1 + odd) >> shift);
}

/* Rounds significand * 2^(exponent - point), whose leading bit is bit `point`, to the magnitude
 * of a format with `fraction` bits and that exponent bias. An overflow gives more than its
 * largest finite number. */
HOIST_MATH hoist_u32 hoist_pack(hoist_u64 significand, int point, int exponent, int fraction,
                                int bias) {
  const int biased = exponent + bias;
  if (biased < 1) return hoist_round_shift(significand, point - fraction + 1 - biased);
  /* The leading bit adds the last 1 to the exponent field, and a carry one more. */
  return ((hoist_u32)(biased - 1) << fraction) + hoist_round_shift(significand, point - fraction);
}

/* Splits a finite magnitude above 0 into a significand led by HOIST_F32_UNIT, and an exponent. */
HOIST_MATH hoist_u32 hoist_unpack(hoist_u32 magnitude, int fraction, int bias, int* exponent) {
  const int biased = (int)(magnitude >> fraction);
  hoist_u32 significand = (magnitude << (23 - fraction)) & (HOIST_F32_UNIT - 1);
  *exponent = biased - bias;
  if (biased != 0) return significand | HOIST_F32_UNIT;
  for (significand <<= 1; significand < HOIST_F32_UNIT; significand <<= 1) --*exponent;
  return significand;
}

HOIST_MATH hoist_u32 hoist_widen_finite(hoist_u32 magnitude, int fraction, int bias) {
  if (magnitude == 0) return 0;
  int exponent = 0;
  const hoist_u32 significand = hoist_unpack(magnitude, fraction, bias, &exponent);
  return ((hoist_u32)(exponent + 126) << 23) + significand;
}

/* The f32 of the same value. */
HOIST_MATH hoist_u32 hoist_widen(hoist_u32 bits, hoist_u32 dtype) {
  if (dtype == HOIST_MATH_F32) return bits;
  if (dtype == HOIST_MATH_BF16) return bits << 16;
  if (dtype == HOIST_MATH_E4M3FN) {
    const hoist_u32 wide = hoist_widen_finite(bits & 0x7f, 3, 7);
    return (bits & 0x80) << 24 | (wide > HOIST_F32_448 ? HOIST_F32_NAN : wide);
  }
  const hoist_u32 f16 = dtype == HOIST_MATH_E5M2 ? bits << 8 : bits;
  const hoist_u32 sign = (f16 & 0x8000) << 16;
  const hoist_u32 magnitude = f16 & 0x7fff;
  if (magnitude >= 0x7c00) return sign | (magnitude > 0x7c00 ? HOIST_F32_NAN : HOIST_F32_INFINITY);
  return sign | hoist_widen_finite(magnitude, 10, 15);
}

/* The IEEE 754 product of two f32. */
HOIST_MATH hoist_u32 hoist_multiply(hoist_u32 a, hoist_u32 b) {
  const hoist_u32 sign = (a ^ b) & HOIST_F32_SIGN;
  a &= ~HOIST_F32_SIGN;
  b &= ~HOIST_F32_SIGN;
  const hoist_u32 larger = a > b ? a : b;
  const hoist_u32 smaller = a > b ? b : a;
  if (larger >= HOIST_F32_INFINITY) {
    return sign | (larger > HOIST_F32_INFINITY || smaller == 0 ? HOIST_F32_NAN : larger);
  }
  if (smaller == 0) return sign;
  int exponent_a = 0;
  int exponent_b = 0;
  const hoist_u64 product =
      (hoist_u64)hoist_unpack(a, 23, 127, &exponent_a) * hoist_unpack(b, 23, 127, &exponent_b);
  const int carry = (int)(product >> 47);
  const hoist_u32 packed =
      hoist_pack(product, 46 + carry, exponent_a + exponent_b + carry, 23, 127);
  return sign | (packed < HOIST_F32_INFINITY ? packed : HOIST_F32_INFINITY);
}

/* Rounds an f32 magnitude, not NaN, to f16 or fp8. Anything above `limit` gives that. */
HOIST_MATH hoist_u32 hoist_narrow_magnitude(hoist_u32 magnitude, int fraction, int bias,
                                            hoist_u32 limit) {
  if (magnitude < HOIST_F32_UNIT) return 0; /* far below half the least f16 or fp8 */
  int exponent = 0;
  const hoist_u32 significand = hoist_unpack(magnitude, 23, 127, &exponent);
  const hoist_u32 packed = hoist_pack(significand, 23, exponent, fraction, bias);
  return packed < limit ? packed : limit;
}

/* The nearest number of `dtype` to an f32. */
HOIST_MATH hoist_u32 hoist_narrow(hoist_u32 bits, hoist_u32 dtype) {
  if (dtype == HOIST_MATH_F32) return bits;
  const hoist_u32 magnitude = bits & ~HOIST_F32_SIGN;
  if (dtype <= HOIST_MATH_BF16) {
    const hoist_u32 sign = bits >> 31 << 15;
    if (magnitude > HOIST_F32_INFINITY) return sign | 0x7fff;
    return sign | (dtype == HOIST_MATH_F16 ? hoist_narrow_magnitude(magnitude, 10, 15, 0x7c00)
                                           : hoist_round_shift(magnitude, 16));
  }
  const hoist_u32 sign = bits >> 31 << 7;
  if (magnitude > HOIST_F32_INFINITY) return sign | 0x7f;
  if (dtype == HOIST_MATH_E4M3FN) return sign | hoist_narrow_magnitude(magnitude, 3, 7, 0x7e);
  if (magnitude == HOIST_F32_INFINITY) return sign | 0x7c;
  return sign | hoist_narrow_magnitude(magnitude, 2, 15, 0x7b);
}

/* `scale` is the bits of an f32. */
HOIST_MATH hoist_u32 hoist_convert_bits(hoist_u32 bits, hoist_u32 to_dtype, hoist_u32 from_dtype,
                                        hoist_u32 scale) {
  const hoist_u32 wide = hoist_widen(bits, from_dtype);
  return hoist_narrow(scale == HOIST_F32_ONE ? wide : hoist_multiply(wide, scale), to_dtype);
}

HOIST_MATH hoist_u32 hoist_element_bytes(hoist_u32 dtype) {
  if (dtype == HOIST_MATH_F32) return 4;
  return dtype == HOIST_MATH_F16 || dtype == HOIST_MATH_BF16 ? 2 : 1;
}

HOIST_MATH hoist_u32 hoist_load(const HOIST_GLOBAL void* array, hoist_u64 index, hoist_u32 dtype) {
  if (dtype == HOIST_MATH_F32) return ((const HOIST_GLOBAL hoist_u32*)array)[index];
  if (dtype <= HOIST_MATH_BF16) return ((const HOIST_GLOBAL unsigned short*)array)[index];
  return ((const HOIST_GLOBAL unsigned char*)array)[index];
}

HOIST_MATH void hoist_store(HOIST_GLOBAL void* array, hoist_u64 index, hoist_u32 dtype,
                            hoist_u32 bits) {
  if (dtype == HOIST_MATH_F32) {
    ((HOIST_GLOBAL hoist_u32*)array)[index] = bits;
  } else if (dtype <= HOIST_MATH_BF16) {
    ((HOIST_GLOBAL unsigned short*)array)[index] = (unsigned short)bits;
  } else {
    ((HOIST_GLOBAL unsigned char*)array)[index] = (unsigned char)bits;
  }
}

#endif
