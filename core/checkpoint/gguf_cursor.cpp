#include "checkpoint/gguf_cursor.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "checkpoint/contents.hpp"
#include "checkpoint/json.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are read as they are stored");

enum class ValueType : std::uint8_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  string,
  array,
  u64,
  i64,
  f64
};

/// The least that a value of each type takes.
constexpr auto value_bytes = std::to_array<std::uint64_t>({1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8});

template <class Real>
std::string spell_real(Real value) {
  return std::isfinite(value) ? fmt::format("{}", value) : "null";
}

}  // namespace

void GgufCursor::require(std::uint64_t count, std::uint64_t bytes_each) const {
  if (count > (max_header_bytes - position_) / bytes_each) {
    refuse(file_.path(), "its header claims a length of {} at byte {}, over the limit of {} bytes",
           count, position_, max_header_bytes);
  }
  if (const std::uint64_t end = position_ + count * bytes_each; end > file_.size()) {
    refuse_cut_header(file_, end);
  }
}

void GgufCursor::fill(std::span<std::byte> into) {
  require(into.size());
  while (!into.empty()) {
    if (unread_.empty()) {
      const auto block =
          std::span(block_).first(std::min<std::uint64_t>(block_.size(), file_.size() - position_));
      file_.read(position_, block);
      unread_ = block;
    }
    const std::size_t bytes = std::min(into.size(), unread_.size());
    std::ranges::copy(unread_.first(bytes), into.begin());
    into = into.subspan(bytes);
    unread_ = unread_.subspan(bytes);
    position_ += bytes;
  }
}

std::string GgufCursor::string() {
  const auto length = number<std::uint64_t>();
  require(length);
  std::string text(length, '\0');
  fill(std::as_writable_bytes(std::span(text)));
  return text;
}

std::uint32_t GgufCursor::type(std::string_view key) {
  const auto code = number<std::uint32_t>();
  if (code >= value_bytes.size()) {
    refuse(file_.path(), "metadata key {} has the unknown type {}", quote(key), code);
  }
  return code;
}

std::string GgufCursor::value(std::string_view key) {
  const std::uint32_t code = type(key);
  if (static_cast<ValueType>(code) == ValueType::string) return string();
  if (static_cast<ValueType>(code) != ValueType::array) return spell_scalar(code);
  std::string json;
  spell_array(key, 1, json);
  spelled_ += json.size();
  return json;
}

std::string GgufCursor::spell_scalar(std::uint32_t type) {
  switch (static_cast<ValueType>(type)) {
    case ValueType::u8: return std::to_string(number<std::uint8_t>());
    case ValueType::i8: return std::to_string(number<std::int8_t>());
    case ValueType::u16: return std::to_string(number<std::uint16_t>());
    case ValueType::i16: return std::to_string(number<std::int16_t>());
    case ValueType::u32: return std::to_string(number<std::uint32_t>());
    case ValueType::i32: return std::to_string(number<std::int32_t>());
    case ValueType::u64: return std::to_string(number<std::uint64_t>());
    case ValueType::i64: return std::to_string(number<std::int64_t>());
    case ValueType::f32: return spell_real(number<float>());
    case ValueType::f64: return spell_real(number<double>());
    case ValueType::boolean: return number<std::uint8_t>() != 0 ? "true" : "false";
    default: return json_quoted(string());
  }
}

void GgufCursor::spell_array(std::string_view key, std::size_t depth, std::string& json) {
  if (depth > max_nesting) {
    refuse(file_.path(), "metadata key {} nests deeper than the limit of {} levels", quote(key),
           max_nesting);
  }
  const std::uint32_t code = type(key);
  const auto count = number<std::uint64_t>();
  require(count, value_bytes[code]);
  json += '[';
  for (std::uint64_t i = 0; i < count; ++i) {
    if (i > 0) json += ',';
    if (static_cast<ValueType>(code) == ValueType::array) {
      spell_array(key, depth + 1, json);
    } else {
      json += spell_scalar(code);
    }
    // Each element that is still to come takes a digit and a comma at least.
    if (spelled_ + json.size() + 2 * (count - i) > max_header_bytes) {
      refuse(file_.path(), "its metadata, as text, passes the limit of {} bytes at key {}",
             max_header_bytes, quote(key));
    }
  }
  json += ']';
}

}  // namespace hoist::checkpoint
