#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

namespace hoist {
namespace {

struct Character {
  char32_t code;
  std::size_t bytes;
};

/// The first character of a text that is not empty, if it is well-formed UTF-8.
std::optional<Character> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return Character{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  char32_t code = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return std::nullopt;
    code = code << 6 | (next & 0x3F);
  }
  constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < least[bytes] || code > 0x10FFFF || surrogate) return std::nullopt;
  return Character{code, bytes};
}

std::optional<Character> first_utf16_character(std::string_view text, std::endian order) {
  const auto unit = [&](std::size_t at) -> char32_t {
    const std::size_t high = order == std::endian::big ? at : at + 1;
    return (text[high] & 0xFFU) << 8 | (text[high ^ 1] & 0xFFU);
  };
  if (text.size() < 2) return std::nullopt;
  if ((unit(0) & 0xF800) != 0xD800) return Character{unit(0), 2};
  if (text.size() < 4 || unit(0) >= 0xDC00 || (unit(2) & 0xFC00) != 0xDC00) return std::nullopt;
  return Character{0x10000 + ((unit(0) & 0x3FF) << 10 | (unit(2) & 0x3FF)), 4};
}

/// Without a byte-order mark, UTF-16 shows in the zero byte of a first character that is ASCII.
std::optional<std::endian> utf16_order(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return std::endian::little;
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return std::endian::big;
  return std::nullopt;
}

void append_utf8(std::string& text, char32_t code) {
  int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<char32_t, 4> lead{0x00, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(lead[following] | code >> (6 * following));
  while (following-- > 0) text += static_cast<char>(0x80 | (code >> (6 * following) & 0x3F));
}

/// C0 and C1 controls, and the characters that break or reorder a line.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Removes the run of digits that `text` begins with, and returns it without leading zeros.
std::string_view take_number(std::string_view& text) {
  std::string_view digits = {text.begin(), std::ranges::find_if_not(text, is_digit)};
  text.remove_prefix(digits.size());
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return digits;
}

std::size_t shared_length(std::string_view left, std::string_view right) {
  constexpr std::size_t word = 8;
  const std::size_t most = std::min(left.size(), right.size());
  std::size_t length = 0;
  while (length + word <= most && std::memcmp(&left[length], &right[length], word) == 0) {
    length += word;
  }
  while (length < most && left[length] == right[length]) ++length;
  return length;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const auto character = first_character(text);
    const std::string_view bytes = text.substr(0, character ? character->bytes : 1);
    if (character && !is_control(character->code)) {
      result += bytes;
    } else {
      for (const char byte : bytes) result += fmt::format("\\x{:02x}", byte & 0xFF);
    }
    text.remove_prefix(bytes.size());
  }
  return result;
}

bool natural_less(std::string_view left, std::string_view right) noexcept {
  // Names share long beginnings. Only a number that spans their end needs a second look.
  std::size_t shared = shared_length(left, right);
  while (shared > 0 && is_digit(left[shared - 1])) --shared;
  std::string_view a = left.substr(shared);
  std::string_view b = right.substr(shared);
  while (!a.empty() && !b.empty()) {
    if (is_digit(a.front()) && is_digit(b.front())) {
      const std::string_view x = take_number(a);
      const std::string_view y = take_number(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else if (a.front() != b.front()) {
      return a < b;
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  // "h.01" and "h.1" are different names, so one of them must come first.
  return a.empty() && b.empty() ? left < right : a.empty();
}

std::string_view trim(std::string_view text) noexcept {
  constexpr std::array<std::string_view, 6> spaces{" ", "\t", "\r", "\n", "\u00a0", "\u202f"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

bool is_word(std::string_view text) noexcept {
  return !text.empty() && text.size() <= 64 && std::ranges::all_of(text, [](char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '_';
  });
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  pieces.push_back(text);
  return pieces;
}

std::string decode_text(std::string_view bytes) {
  const auto order = utf16_order(bytes);
  const Character unreadable{0xFFFD, order ? 2U : 1U};
  std::string text;
  char32_t previous = '\n';
  while (!bytes.empty()) {
    const auto found = order ? first_utf16_character(bytes, *order) : first_character(bytes);
    const auto [code, length] = found.value_or(unreadable);
    bytes.remove_prefix(std::min(length, bytes.size()));
    // Files that were joined have a mark at the start of later lines too.
    if (code == 0xFEFF && previous == '\n') continue;
    if (code != '\n' || previous != '\r') append_utf8(text, code == '\r' ? U'\n' : code);
    previous = code;
  }
  return text;
}

std::size_t edit_distance(std::string_view from, std::string_view to, std::size_t most) {
  if (std::max(from.size(), to.size()) - std::min(from.size(), to.size()) >= most) return most;
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
    if (std::ranges::min(row) >= most) return most;
  }
  return std::min(row.back(), most);
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  return fmt::format("\"{}{}\"", printable(text.substr(0, longest)),
                     text.size() > longest ? "..." : "");
}

}  // namespace hoist
