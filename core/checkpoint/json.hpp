// JSON as a stream of values. No tree is built, so memory follows what the caller keeps.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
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

/// A string's content, or how any other scalar is spelled.
std::string text_of(const JsonValue& value);

/// The keys that lead to a value, outermost first. An element of an array has an empty one.
using JsonKeys = std::span<const std::string>;
using JsonVisitor = std::function<void(JsonKeys, const JsonValue&)>;

/// A text that is fetched a block at a time, so that its size allocates nothing.
struct JsonText {
  std::filesystem::path path;
  std::string_view part;  ///< what messages call it: "the header"
  std::uint64_t size = 0;
  std::function<void(std::uint64_t offset, std::span<char> into)> read;
};

/// Visits each value in order, an object or array before its members. Bad syntax, and nesting past
/// the limit, throw ErrorCode::bad_file.
void walk_json(const JsonText& text, const JsonVisitor& visit);
void walk_json(const std::filesystem::path& path, std::string_view part, std::string_view text,
               const JsonVisitor& visit);

/// As a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string json_quoted(std::string_view text);
/// Whether JSON can hold a text as it is.
bool is_utf8(std::string_view text);

}  // namespace hoist::checkpoint
