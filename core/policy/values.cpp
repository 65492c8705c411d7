#include "policy/values.hpp"

#include <charconv>

#include "base/text.hpp"

namespace hoist::policy {

bool parse_flag(std::string_view text) { return parse_enum<bool>(text, "false", "true"); }

double parse_number(std::string_view text, double least, double most) {
  const std::string_view digits = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  const bool is_in_range = number >= least && number <= most;
  if (error != std::errc{} || end != digits.end() || !is_in_range) {
    fail(ErrorCode::invalid_argument, "{} is not a number from {} to {}", quote(text), least, most);
  }
  return number;
}

std::string parse_text(std::string_view text) {
  if (trim(text).empty()) fail(ErrorCode::invalid_argument, "it cannot be empty");
  return std::string(trim(text));
}

std::string parse_word(std::string_view text) {
  if (!is_word(trim(text))) {
    fail(ErrorCode::invalid_argument, "{} is not a name of letters, digits and underscores",
         quote(text));
  }
  return normal_name(text);
}

DType parse_wide_dtype(std::string_view text) {
  const DType dtype = parse_dtype(trim(text));
  require_wide(dtype);
  return dtype;
}

void require_wide(DType dtype) {
  if (dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16) return;
  fail(ErrorCode::invalid_argument, "{} is not one of f16, bf16, f32", name_of(dtype));
}

}  // namespace hoist::policy
