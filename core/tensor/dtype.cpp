#include "hoist/dtype.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "hoist/error.hpp"

namespace hoist {
namespace {

struct Row {
  DType dtype;
  std::string_view name;
  unsigned bits;
};

constexpr auto rows = std::to_array<Row>({
    {DType::f32, "f32", 32},
    {DType::f16, "f16", 16},
    {DType::bf16, "bf16", 16},
    {DType::f8_e4m3fn, "f8_e4m3fn", 8},
    {DType::f8_e5m2, "f8_e5m2", 8},
    {DType::f64, "f64", 64},
    {DType::boolean, "bool", 8},
    {DType::u8, "u8", 8},
    {DType::i8, "i8", 8},
    {DType::u16, "u16", 16},
    {DType::i16, "i16", 16},
    {DType::u32, "u32", 32},
    {DType::i32, "i32", 32},
    {DType::u64, "u64", 64},
    {DType::i64, "i64", 64},
    {DType::c64, "c64", 64},
    {DType::f8_e4m3fnuz, "f8_e4m3fnuz", 8},
    {DType::f8_e5m2fnuz, "f8_e5m2fnuz", 8},
    {DType::f8_e8m0, "f8_e8m0", 8},
    {DType::f6_e2m3, "f6_e2m3", 6},
    {DType::f6_e3m2, "f6_e3m2", 6},
    {DType::f4, "f4", 4},
});

constexpr const Row& row_of(DType dtype) { return rows[static_cast<std::size_t>(dtype)]; }

static_assert(std::ranges::all_of(rows, [](const Row& row) { return &row_of(row.dtype) == &row; }),
              "rows follow the order of the enumerators");

char lower_case(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

std::string_view name_of(DType dtype) noexcept { return row_of(dtype).name; }

unsigned bits_of(DType dtype) noexcept { return row_of(dtype).bits; }

DType parse_dtype(std::string_view name) {
  for (const Row& row : rows) {
    if (std::ranges::equal(name, row.name, {}, lower_case)) return row.dtype;
  }
  std::string message = "unknown dtype \"" + std::string(name) + "\"; the dtypes are ";
  for (const Row& row : rows) message.append(row.name).append(&row == &rows.back() ? "" : ", ");
  throw Error(ErrorCode::invalid_argument, message);
}

}  // namespace hoist
