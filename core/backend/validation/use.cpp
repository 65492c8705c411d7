#include "backend/validation/use.hpp"

#include <fmt/core.h>

namespace hoist::backend::validation {
namespace {

bool has_address(const Use& use) { return use.block == the_host || use.address != 0; }

Span by_address(const Use& use) {
  Span span = use.span;
  span.first = sum(span.first, use.address);
  return span;
}

}  // namespace

bool clash(const Use& one, const Use& other) noexcept {
  if (!one.writes && !other.writes) return false;
  if (one.block == other.block) return overlap(one.span, other.span);
  return has_address(one) && has_address(other) && overlap(by_address(one), by_address(other));
}

std::string text_of(const Use& use) {
  const Span& span = use.span;
  const std::string rows =
      span.count > 1 ? fmt::format("{} rows of {} bytes in ", span.count, span.bytes) : "";
  const std::string range =
      use.block == the_host
          ? fmt::format("host memory {:#x} to {:#x}", span.first, span.end())
          : fmt::format("bytes {} to {} of block {}", span.first, span.end(), use.block);
  return fmt::format("{} {}{}", use.writes ? "writes" : "reads", rows, range);
}

}  // namespace hoist::backend::validation
