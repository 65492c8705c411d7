// The definition of every key: what validation, messages, the schema and the reference come from.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/entry.hpp"
#include "config/settings.hpp"
#include "hoist/config.hpp"

namespace hoist::config {

enum class Type : std::uint8_t {
  count,          ///< a whole number
  size,           ///< bytes
  size_or_share,  ///< bytes or a percentage
  duration,
  time_limit,  ///< a duration, or "off", which is held as zero
  flag,
  choice,
  choices,
  backend,
  backends,
  devices,  ///< none stands for "auto"
  file,
  file_to_write,
  files,
  folders,
  patches,
  text,
  words,
  digest,  ///< SHA-256
};

/// A checked value. The key's type says which members hold it.
struct Value {
  unsigned number = 0;  ///< a count, a flag, or the position of a choice
  Size size{};
  Seconds duration{};
  std::vector<std::string> items{};  ///< one for a choice, a backend, a file or a text
  std::vector<PatchSettings> patches{};
};

/// The user's words for the parts of a key that are in capitals, in their normal form.
using Chosen = std::span<const std::string>;

struct Key {
  /// Dotted. A part in capitals is the user's to choose: BACKEND, DEVICE, or any word.
  std::string_view name;
  Type type = Type::text;
  std::uint64_t least = 0;  ///< the range of a count or a size
  std::uint64_t most = UINT64_MAX;
  std::string_view choices{};  ///< separated by ", "
  std::string_view unset{};    ///< what holds without a value, if config/defaults.toml has none
  std::string_view description;
  TakesEffect takes_effect = TakesEffect::at_restart;
  /// Called once, with the value that won.
  void (*store)(Settings& settings, Chosen chosen, const Value& value);
};

constexpr bool is_chosen(std::string_view part) { return part[0] >= 'A' && part[0] <= 'Z'; }

// One for each file in keys/.
std::span<const Key> plugin_keys() noexcept;
std::span<const Key> memory_keys() noexcept;
std::span<const Key> work_keys() noexcept;
std::span<const Key> model_keys() noexcept;
std::span<const Key> log_keys() noexcept;

/// All of those, in that order.
std::span<const Key> keys();
/// Null if there is none.
const Key* find_key(const Path& written);
/// The names of the keys that begin with these parts.
std::vector<std::string_view> keys_under(const Path& table);
/// What was probably meant, if anything is near.
std::optional<std::string> nearest_key(const Path& written, bool is_table);

}  // namespace hoist::config
