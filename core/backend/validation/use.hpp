#pragma once

#include <cstdint>
#include <string>

#include "backend/validation/span.hpp"

namespace hoist::backend::validation {

/// A block or a stream. None is ever used again, and 0 stands for the host.
using Id = std::uint64_t;
inline constexpr Id the_host = 0;

/// What some work does to some memory.
struct Use {
  Id block = the_host;
  Span span{};  ///< in offsets, or for the host's memory in addresses
  bool writes = false;
  /// Where the block starts, if it has a host address by which it may also be used.
  std::uint64_t address = 0;
};

/// Whether the order of the two matters.
bool clash(const Use& one, const Use& other) noexcept;

/// "writes bytes 0 to 4096 of block 7"
std::string text_of(const Use& use);

}  // namespace hoist::backend::validation
