#include "backend/validation/span.hpp"

namespace hoist::backend::validation {
namespace {

bool has_byte_in(const Span& span, std::uint64_t begin, std::uint64_t end) {
  if (end <= span.first || span.end() <= begin) return false;
  if (span.count == 1 || span.pitch <= span.bytes || begin <= span.first) return true;
  const std::uint64_t into_row = (begin - span.first) % span.pitch;
  return into_row < span.bytes || span.pitch - into_row < end - begin;
}

}  // namespace

bool overlap(const Span& one, const Span& other) noexcept {
  if (one.empty() || other.empty() || !has_byte_in(other, one.first, one.end())) return false;
  if (one.count > other.count) return overlap(other, one);
  for (std::uint64_t row = 0; row < one.count; ++row) {
    const std::uint64_t begin = sum(one.first, product(row, one.pitch));
    if (has_byte_in(other, begin, sum(begin, one.bytes))) return true;
  }
  return false;
}

}  // namespace hoist::backend::validation
