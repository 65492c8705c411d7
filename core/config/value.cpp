#include "config/value.hpp"

#include <algorithm>
#include <charconv>

#include "base/environment.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "hoist/units.hpp"

namespace hoist::config {
namespace {

std::string_view scalar(const Entry& entry) {
  if (entry.form != Entry::Form::scalar) {
    fail(ErrorCode::invalid_argument, "it takes one value, not a {}",
         entry.form == Entry::Form::list ? "list" : "table");
  }
  return entry.values[0];
}

/// Where a list is expected, one text stands for its pieces, as it must in a variable.
std::vector<std::string_view> list(const Entry& entry, std::string_view separator) {
  if (entry.form == Entry::Form::list) return {entry.values.begin(), entry.values.end()};
  auto pieces = split(scalar(entry), separator);
  std::erase(pieces, "");
  return pieces;
}

unsigned parse_count(const Key& key, std::string_view text) {
  const std::string_view digits = trim(text);
  unsigned count = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
  if (error != std::errc{} || end != digits.end() || count < key.least || count > key.most) {
    fail(ErrorCode::invalid_argument, "{} is not a whole number from {} to {}", quote(text),
         key.least, key.most);
  }
  return count;
}

Size parse_bounded_size(const Key& key, std::string_view text) {
  constexpr std::uint64_t whole = 1'000'000'000;
  const bool is_share = key.type == Type::size_or_share && trim(text).ends_with('%');
  const std::uint64_t amount = is_share ? parse_size(text, whole) : parse_size(text);
  if (amount < key.least) {
    fail(ErrorCode::invalid_argument, "{} is too small; the least is {}", quote(text),
         format_size(key.least));
  }
  if (amount > key.most) {
    fail(ErrorCode::invalid_argument, "{} is too large; the most is {}", quote(text),
         format_size(key.most));
  }
  return is_share ? Size{.share = static_cast<double>(amount) / whole} : Size{.bytes = amount};
}

unsigned parse_choice(const Key& key, std::string_view text) {
  const auto choices = split(key.choices, ", ");
  const auto found = std::find(choices.begin(), choices.end(), lower_case(trim(text)));
  if (found == choices.end()) {
    fail(ErrorCode::invalid_argument, "{} is not one of {}", quote(text), key.choices);
  }
  return static_cast<unsigned>(found - choices.begin());
}

Seconds parse_bounded_duration(std::string_view text) {
  const Seconds duration = parse_duration(text);
  if (duration < std::chrono::milliseconds(1) || duration > std::chrono::hours(24)) {
    fail(ErrorCode::invalid_argument, "{} is not from 1ms to 24h", quote(text));
  }
  return duration;
}

bool parse_flag(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "on" || word == "1") return true;
  if (word == "false" || word == "off" || word == "0") return false;
  fail(ErrorCode::invalid_argument, "{} is neither true nor false", quote(text));
}

std::string parse_digest(std::string_view text) {
  std::string digits = lower_case(trim(text));
  if (digits.size() != 64 || digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
    fail(ErrorCode::invalid_argument, "{} is not 64 hexadecimal digits", quote(text));
  }
  return digits;
}

/// Paths and options end up as C strings, which would lose what follows a NUL.
std::string parse_text(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "{} holds a NUL character", quote(text));
  }
  return std::string(text);
}

std::string parse_folder(std::string_view text, const std::filesystem::path& base) {
  if (text.empty()) fail(ErrorCode::invalid_argument, "a folder's name is empty");
  return resolve_path(parse_text(text), base);
}

}  // namespace

Value parse_value(const Key& key, const Entry& entry, const PluginSettings& plugins) {
  Value value;
  switch (key.type) {
    case Type::count: value.number = parse_count(key, scalar(entry)); break;
    case Type::size:
    case Type::size_or_share: value.size = parse_bounded_size(key, scalar(entry)); break;
    case Type::duration: value.duration = parse_bounded_duration(scalar(entry)); break;
    case Type::flag: value.number = parse_flag(scalar(entry)) ? 1 : 0; break;
    case Type::digest: value.items = {parse_digest(scalar(entry))}; break;
    case Type::words:
      for (const auto word : list(entry, ",")) value.items.push_back(parse_text(trim(word)));
      break;
    case Type::choice: value.number = parse_choice(key, scalar(entry)); break;
    case Type::text: value.items = {parse_text(scalar(entry))}; break;
    case Type::backend: value.items = {parse_backend_name(scalar(entry), {})}; break;
    case Type::backends:
      for (const auto name : list(entry, ",")) {
        value.items.push_back(parse_backend_name(name, plugins));
      }
      break;
    case Type::folders:
      for (const auto name : list(entry, ":")) {
        value.items.push_back(parse_folder(name, entry.folder));
      }
      break;
  }
  return value;
}

}  // namespace hoist::config
