// The definition of every key: what validation, messages and documentation are derived from.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace hoist::config {

enum class Type : std::uint8_t {
  count,          ///< a whole number
  size,           ///< bytes
  size_or_share,  ///< bytes or a percentage
  duration,
  flag,
  choice,
  backend,
  backends,
  folders,
  text,
  words,
  digest,  ///< SHA-256
};

/// A checked value. The key's type says which member holds it.
struct Value {
  unsigned number = 0;  ///< a count, a flag, or the position of a choice
  Size size{};
  Seconds duration{};
  std::vector<std::string> items{};  ///< one for a backend or a text
};

struct Key {
  /// Dotted. A part in capitals is the user's to choose: BACKEND, DEVICE, or any word.
  std::string_view name;
  Type type = Type::text;
  std::uint64_t least = 0;  ///< the range of a count or a size
  std::uint64_t most = UINT64_MAX;
  std::string_view choices{};  ///< separated by ", "
  std::string_view description;
  /// `chosen` holds the parts in capitals, in their normal form.
  void (*store)(Settings& settings, std::span<const std::string> chosen, const Value& value);
};

std::span<const Key> keys() noexcept;

}  // namespace hoist::config
