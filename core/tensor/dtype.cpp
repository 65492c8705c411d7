#include "hoist/dtype.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "hoist/error.hpp"

namespace hoist {
namespace {

struct Row {
  DType dtype;
  std::string_view name;
  DTypeBlock block;
};

constexpr auto dtype_rows = std::to_array<Row>({
    {DType::f32, "f32", {1, 4}},
    {DType::f16, "f16", {1, 2}},
    {DType::bf16, "bf16", {1, 2}},
    {DType::f8_e4m3fn, "f8_e4m3fn", {1, 1}},
    {DType::f8_e5m2, "f8_e5m2", {1, 1}},
    {DType::f64, "f64", {1, 8}},
    {DType::boolean, "bool", {1, 1}},
    {DType::u8, "u8", {1, 1}},
    {DType::i8, "i8", {1, 1}},
    {DType::u16, "u16", {1, 2}},
    {DType::i16, "i16", {1, 2}},
    {DType::u32, "u32", {1, 4}},
    {DType::i32, "i32", {1, 4}},
    {DType::u64, "u64", {1, 8}},
    {DType::i64, "i64", {1, 8}},
    {DType::c64, "c64", {1, 8}},
    {DType::f8_e4m3fnuz, "f8_e4m3fnuz", {1, 1}},
    {DType::f8_e5m2fnuz, "f8_e5m2fnuz", {1, 1}},
    {DType::f8_e8m0, "f8_e8m0", {1, 1}},
    {DType::f6_e2m3, "f6_e2m3", {4, 3}},
    {DType::f6_e3m2, "f6_e3m2", {4, 3}},
    {DType::f4, "f4", {2, 1}},
    {DType::q4_0, "q4_0", {32, 18}},
    {DType::q4_1, "q4_1", {32, 20}},
    {DType::q5_0, "q5_0", {32, 22}},
    {DType::q5_1, "q5_1", {32, 24}},
    {DType::q8_0, "q8_0", {32, 34}},
    {DType::q2_k, "q2_k", {256, 84}},
    {DType::q3_k, "q3_k", {256, 110}},
    {DType::q4_k, "q4_k", {256, 144}},
    {DType::q5_k, "q5_k", {256, 176}},
    {DType::q6_k, "q6_k", {256, 210}},
    {DType::q8_1, "q8_1", {32, 40}},  // as the gguf package writes it; ggml never does
    {DType::q8_k, "q8_k", {256, 292}},
    {DType::q1_0, "q1_0", {128, 18}},
    {DType::iq1_s, "iq1_s", {256, 50}},
    {DType::iq1_m, "iq1_m", {256, 56}},
    {DType::iq2_xxs, "iq2_xxs", {256, 66}},
    {DType::iq2_xs, "iq2_xs", {256, 74}},
    {DType::iq2_s, "iq2_s", {256, 82}},
    {DType::iq3_xxs, "iq3_xxs", {256, 98}},
    {DType::iq3_s, "iq3_s", {256, 110}},
    {DType::iq4_nl, "iq4_nl", {32, 18}},
    {DType::iq4_xs, "iq4_xs", {256, 136}},
    {DType::tq1_0, "tq1_0", {256, 54}},
    {DType::tq2_0, "tq2_0", {256, 66}},
    {DType::gguf_mxfp4, "gguf_mxfp4", {32, 17}},
    {DType::gguf_nvfp4, "gguf_nvfp4", {64, 36}},
});

constexpr const Row& row_of(DType dtype) { return dtype_rows[static_cast<std::size_t>(dtype)]; }

static_assert(std::ranges::all_of(dtype_rows,
                                  [](const Row& row) { return &row_of(row.dtype) == &row; }),
              "rows follow the order of the enumerators");

char lower_case(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// Null on overflow. As in NumPy, a zero extent does not excuse the others.
std::optional<std::uint64_t> product_of(const Shape& shape, std::uint64_t product) {
  for (const std::uint64_t extent : shape) {
    if (extent != 0 && __builtin_mul_overflow(product, extent, &product)) return std::nullopt;
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : product;
}

}  // namespace

std::string_view name_of(DType dtype) noexcept { return row_of(dtype).name; }

DTypeBlock block_of(DType dtype) noexcept { return row_of(dtype).block; }

bool is_block_type(DType dtype) noexcept { return dtype >= DType::q4_0; }

unsigned bits_of(DType dtype) noexcept {
  const auto [elements, bytes] = block_of(dtype);
  return (bytes * 8 + elements - 1) / elements;
}

std::uint64_t elements_of(const Shape& shape) {
  const auto count = product_of(shape, 1);
  if (count) return *count;
  throw Error(ErrorCode::invalid_argument, format_shape(shape) + ", whose size overflows 64 bits");
}

std::uint64_t bytes_of(DType dtype, const Shape& shape) {
  const auto refuse = [&](const std::string& fault) {
    return Error(ErrorCode::invalid_argument,
                 std::string(name_of(dtype)) + " " + format_shape(shape) + ", " + fault);
  };
  if (!product_of(shape, bits_of(dtype))) throw refuse("whose size overflows 64 bits");
  const std::uint64_t count = elements_of(shape);
  const auto [elements, bytes] = block_of(dtype);
  if (count % elements == 0) return count / elements * bytes;
  throw refuse(is_block_type(dtype) ? "which ends inside a block of " + std::to_string(elements)
                                    : "which ends inside a byte");
}

std::string format_shape(const Shape& shape) {
  std::string text = "[";
  for (const std::uint64_t extent : shape) {
    text.append(text.size() > 1 ? ", " : "").append(std::to_string(extent));
  }
  return text + "]";
}

DType parse_dtype(std::string_view name) {
  for (const Row& row : dtype_rows) {
    if (std::ranges::equal(name, row.name, {}, lower_case)) return row.dtype;
  }
  std::string message = "unknown dtype \"" + std::string(name) + "\"; the dtypes are ";
  for (const Row& row : dtype_rows)
    message.append(row.name).append(&row == &dtype_rows.back() ? "" : ", ");
  throw Error(ErrorCode::invalid_argument, message);
}

}  // namespace hoist
