// The arithmetic of hoist_conversion, as in common/convert_math.h but without 64-bit integers.
// WGSL's floats may flush subnormals and need not keep NaN, so numbers are handled as their bits.

// The values of HOIST_DTYPE_*.
const F32 = 0u;
const F16 = 1u;
const BF16 = 2u;
const E4M3FN = 3u;
const E5M2 = 4u;

const SIGN = 0x80000000u;
const ONE = 0x3f800000u;
const LARGEST_E4M3FN = 0x43e00000u;
const INFINITY = 0x7f800000u;
const NAN = 0x7fc00000u;
const UNIT = 0x00800000u; // the leading bit of a significand

// significand * 2^(exponent - 23), with UNIT as the leading bit.
struct Number {
  significand: u32,
  exponent: i32,
}

// value / 2^shift, to nearest and ties to even. `value` is below 2^31, and `shift` at least 1.
fn round_shift(value: u32, shift: u32) -> u32 {
  let rounded = (value + (1u << (shift - 1)) - 1 + ((value >> shift) & 1)) >> shift;
  return select(rounded, 0u, shift > 31);
}

// Rounds significand * 2^(exponent - point), whose leading bit is bit `point`, to the magnitude of
// a format with `fraction` bits and that exponent bias. An overflow gives more than its largest
// finite number.
fn pack(significand: u32, point: u32, exponent: i32, fraction: u32, bias: i32) -> u32 {
  // The leading bit adds the last 1 to the exponent field, and a carry one more.
  let field = exponent + bias - 1;
  let shift = point - fraction + u32(max(-field, 0));
  return (u32(max(field, 0)) << fraction) + round_shift(significand, shift);
}

// `magnitude` is finite and above 0.
fn unpack(magnitude: u32, fraction: u32, bias: i32) -> Number {
  let field = i32(magnitude >> fraction);
  let bits = ((magnitude << (23 - fraction)) & (UNIT - 1)) | select(UNIT, 0u, field == 0);
  let lacking = 23 - firstLeadingBit(bits);
  return Number(bits << lacking, max(field, 1) - bias - i32(lacking));
}

fn widen_finite(magnitude: u32, fraction: u32, bias: i32) -> u32 {
  let number = unpack(magnitude, fraction, bias);
  return select((u32(number.exponent + 126) << 23) + number.significand, 0u, magnitude == 0);
}

// The f32 of the same value.
fn widen(bits: u32, dtype: u32) -> u32 {
  if dtype == F32 { return bits; }
  if dtype == BF16 { return bits << 16; }
  if dtype == E4M3FN {
    let wide = widen_finite(bits & 0x7f, 3, 7);
    return ((bits & 0x80) << 24) | select(wide, NAN, wide > LARGEST_E4M3FN);
  }
  let as_f16 = select(bits, bits << 8, dtype == E5M2);
  let magnitude = as_f16 & 0x7fff;
  let special = select(INFINITY, NAN, magnitude > 0x7c00);
  return ((as_f16 & 0x8000) << 16) |
         select(widen_finite(magnitude, 10, 15), special, magnitude >= 0x7c00);
}

// The IEEE 754 product of two f32.
fn multiply(left: u32, right: u32) -> u32 {
  let sign_bit = (left ^ right) & SIGN;
  let larger = max(left & ~SIGN, right & ~SIGN);
  let smaller = min(left & ~SIGN, right & ~SIGN);
  if larger >= INFINITY { return sign_bit | select(larger, NAN, larger > INFINITY || smaller == 0); }
  if smaller == 0 { return sign_bit; }
  let a = unpack(larger, 23, 127);
  let b = unpack(smaller, 23, 127);

  // The 48-bit product is high * 2^24 + low, made from halves of 12 bits.
  let x = vec2u(a.significand >> 12, a.significand & 0xfff);
  let y = vec2u(b.significand >> 12, b.significand & 0xfff);
  let middle = x[0] * y[1] + x[1] * y[0];
  let low = x[1] * y[1] + ((middle & 0xfff) << 12);
  let high = x[0] * y[0] + (middle >> 12) + (low >> 24);
  // Its leading 30 bits round alike, if the last of them says whether any was dropped.
  let product = (high << 6) | ((low >> 18) & 0x3f) | u32((low & 0x3ffff) != 0);
  let carry = product >> 29;
  let exact = pack(product, 28 + carry, a.exponent + b.exponent + i32(carry), 23, 127);
  return sign_bit | min(exact, INFINITY);
}

// Rounds an f32 magnitude, not NaN, to f16 or fp8. Anything above `limit` gives that.
fn narrow_magnitude(magnitude: u32, fraction: u32, bias: i32, limit: u32) -> u32 {
  // Zero and subnormals pass for 2^-127 or so, which rounds to 0 like them.
  let significand = (magnitude & (UNIT - 1)) | UNIT;
  return min(pack(significand, 23, i32(magnitude >> 23) - 127, fraction, bias), limit);
}

// The nearest number of `dtype` to an f32.
fn narrow(bits: u32, dtype: u32) -> u32 {
  if dtype == F32 { return bits; }
  let magnitude = bits & ~SIGN;
  let sign_bit = 1u << (element_bytes(dtype) * 8 - 1);
  var rounded: u32;
  if magnitude > INFINITY {
    rounded = sign_bit - 1;
  } else if dtype == F16 {
    rounded = narrow_magnitude(magnitude, 10, 15, 0x7c00);
  } else if dtype == BF16 {
    rounded = round_shift(magnitude, 16);
  } else if dtype == E4M3FN {
    rounded = narrow_magnitude(magnitude, 3, 7, 0x7e);
  } else {
    rounded = narrow_magnitude(magnitude, 2, 15, select(0x7bu, 0x7cu, magnitude == INFINITY));
  }
  return rounded | select(0u, sign_bit, bits >= SIGN);
}

// `scale` is the bits of an f32.
fn convert_bits(bits: u32, to_dtype: u32, from_dtype: u32, scale: u32) -> u32 {
  var wide = widen(bits, from_dtype);
  if scale != ONE { wide = multiply(wide, scale); }
  return narrow(wide, to_dtype);
}

fn element_bytes(dtype: u32) -> u32 {
  return select(select(1u, 2u, dtype <= BF16), 4u, dtype == F32);
}
