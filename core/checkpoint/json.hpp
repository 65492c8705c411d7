// JSON as a stream of values. No tree is built, so memory follows what the caller keeps.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>

namespace hoist::checkpoint {

struct JsonValue {
  enum class Kind : std::uint8_t { object, array, string, natural, null, other };

  Kind kind;
  /// A string's content, or how a value of kind `other` is spelled.
  std::string_view text = {};
  /// A `natural` is a whole number that is not negative and fits 64 bits.
  std::uint64_t natural = 0;
};

/// For messages: `an array`, `"text"`, `-1`.
std::string describe(const JsonValue& value);

/// The keys that lead to a value, outermost first. An element of an array has an empty one.
using JsonKeys = std::span<const std::string>;
using JsonVisitor = std::function<void(JsonKeys, const JsonValue&)>;

/// Visits each value in order, an object or array before its members. Bad syntax and deep nesting
/// are refused as faults of `part` ("the header") of the file at `path`.
void walk_json(std::streambuf& text, const std::filesystem::path& path, std::string_view part,
               const JsonVisitor& visit);

}  // namespace hoist::checkpoint
