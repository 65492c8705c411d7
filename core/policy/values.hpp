// The values that rules are written with. All throw ErrorCode::invalid_argument.
#pragma once

#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/fail.hpp"
#include "config/entry.hpp"
#include "hoist/dtype.hpp"
#include "policy/names.hpp"

namespace hoist::policy {

bool parse_flag(std::string_view text);
double parse_number(std::string_view text, double least, double most);
/// Not empty, and without spaces around it.
std::string parse_text(std::string_view text);
/// Letters, digits and underscores, as `normal_name` gives them.
std::string parse_word(std::string_view text);
/// f32, f16 or bf16.
DType parse_wide_dtype(std::string_view text);
void require_wide(DType dtype);

/// `names` are in the order of the enumerators.
template <class Enum, class... Names>
Enum parse_enum(std::string_view text, Names... names) {
  return static_cast<Enum>(position_among(text, std::array{std::string_view(names)...}));
}

template <auto Parse>
auto one(const config::Entry& entry) {
  if (entry.form != config::Entry::Form::scalar) {
    fail(ErrorCode::invalid_argument, "it takes one value");
  }
  return Parse(entry.values.front());
}

/// A list, for which one value may stand.
template <auto Parse>
auto several(const config::Entry& entry) {
  if (entry.values.empty()) fail(ErrorCode::invalid_argument, "it needs at least one value");
  if (!entry.tables.empty()) fail(ErrorCode::invalid_argument, "it lists values, not tables");
  std::vector<std::invoke_result_t<decltype(Parse), std::string_view>> values;
  std::ranges::transform(entry.values, std::back_inserter(values), Parse);
  return values;
}

}  // namespace hoist::policy
