#include "config/value.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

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
  if (!entry.tables.empty()) fail(ErrorCode::invalid_argument, "its list takes no tables");
  if (entry.form == Entry::Form::list) return {entry.values.begin(), entry.values.end()};
  auto pieces = split(scalar(entry), separator);
  std::erase(pieces, "");
  return pieces;
}

/// As std::from_chars wants it.
std::string_view bare_number(std::string_view text) {
  text = trim(text);
  return text.starts_with('+') ? text.substr(1) : text;
}

unsigned parse_count(const Key& key, std::string_view text) {
  const std::string_view digits = bare_number(text);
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

/// Adds its word to the value, and sets its position.
void add_choice(const Key& key, std::string_view text, Value& value) {
  std::string word = lower_case(trim(text));
  std::ranges::replace_if(word, [](char c) { return c == '-' || c == ' '; }, '_');
  const auto choices = split(key.choices, ", ");
  const auto found = std::find(choices.begin(), choices.end(), word);
  if (found == choices.end()) {
    fail(ErrorCode::invalid_argument, "{} is not one of {}", quote(text), key.choices);
  }
  value.number = static_cast<unsigned>(found - choices.begin());
  value.items.push_back(std::move(word));
}

Seconds parse_bounded_duration(std::string_view text) {
  const Seconds duration = parse_duration(text);
  if (duration < std::chrono::milliseconds(1) || duration > std::chrono::hours(24)) {
    fail(ErrorCode::invalid_argument, "{} is not from 1ms to 24h", quote(text));
  }
  return duration;
}

Seconds parse_time_limit(std::string_view text) try {
  return lower_case(trim(text)) == "off" ? Seconds{} : parse_bounded_duration(text);
} catch (const Error&) {
  fail(ErrorCode::invalid_argument, "{} is neither a time from 1ms to 24h nor off", quote(text));
}

bool parse_flag(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "on" || word == "yes" || word == "1") return true;
  if (word == "false" || word == "off" || word == "no" || word == "0") return false;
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

std::string parse_path(std::string_view text, const std::filesystem::path& base) {
  if (trim(text).empty()) fail(ErrorCode::invalid_argument, "a path is empty");
  return resolve_path(parse_text(text), base);
}

std::vector<std::string> parse_devices(const Entry& entry, const PluginSettings& plugins) {
  std::vector<std::string> ids;
  const auto written = list(entry, ",");
  for (const std::string_view text : written) {
    DeviceName name = parse_device_name(text, plugins);
    if (name.text() == "auto" && written.size() == 1) break;
    if (name.backend == "auto") fail(ErrorCode::invalid_argument, "auto stands alone");
    if (name.selector.empty()) name.selector = "0";
    if (std::ranges::count(ids, name.text()) > 0) {
      fail(ErrorCode::invalid_argument, "{} is named twice", name.text());
    }
    ids.push_back(name.text());
  }
  return ids;
}

float parse_strength(std::string_view text) {
  const std::string_view digits = bare_number(text);
  float strength = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), strength);
  if (error != std::errc{} || end != digits.end() || !std::isfinite(strength)) {
    fail(ErrorCode::invalid_argument, "{} is not a strength, such as 0.8", quote(text));
  }
  return strength;
}

PatchSettings parse_patch(const Entry::Table& table, const std::filesystem::path& base) {
  PatchSettings patch;
  for (const auto& [name, text] : table) {
    if (name == "file") {
      patch.file = parse_path(text, base);
    } else if (name == "strength") {
      patch.strength = parse_strength(text);
    } else {
      fail(ErrorCode::invalid_argument, "unknown key {}; a patch has file and strength",
           quote(name));
    }
  }
  if (patch.file.empty()) fail(ErrorCode::invalid_argument, "a patch has no file");
  return patch;
}

std::vector<PatchSettings> parse_patches(const Entry& entry) {
  if (entry.form != Entry::Form::list) return {{parse_path(scalar(entry), entry.folder)}};
  std::vector<PatchSettings> patches;
  patches.reserve(entry.values.size());
  for (std::size_t i = 0; i < entry.values.size(); ++i) {
    const auto table = entry.tables.find(i);
    patches.push_back(parse_patch(
        table != entry.tables.end() ? table->second : Entry::Table{{"file", entry.values[i]}},
        entry.folder));
  }
  return patches;
}

}  // namespace

Value parse_value(const Key& key, const Entry& entry, const PluginSettings& plugins) {
  Value value;
  const auto each = [&](std::string_view separator, const auto& parse) {
    for (const auto text : list(entry, separator)) value.items.push_back(parse(text));
  };
  switch (key.type) {
    case Type::count: value.number = parse_count(key, scalar(entry)); break;
    case Type::size:
    case Type::size_or_share: value.size = parse_bounded_size(key, scalar(entry)); break;
    case Type::duration: value.duration = parse_bounded_duration(scalar(entry)); break;
    case Type::time_limit: value.duration = parse_time_limit(scalar(entry)); break;
    case Type::flag: value.number = parse_flag(scalar(entry)) ? 1 : 0; break;
    case Type::choice: add_choice(key, scalar(entry), value); break;
    case Type::choices:
      for (const auto text : list(entry, ",")) add_choice(key, text, value);
      break;
    case Type::backend: value.items = {parse_backend_name(scalar(entry), {})}; break;
    case Type::backends:
      each(",", [&](auto name) { return parse_backend_name(name, plugins); });
      break;
    case Type::devices: value.items = parse_devices(entry, plugins); break;
    case Type::file_to_write:
    case Type::file: value.items = {parse_path(scalar(entry), entry.folder)}; break;
    case Type::files:
    case Type::folders: each(":", [&](auto path) { return parse_path(path, entry.folder); }); break;
    case Type::patches: value.patches = parse_patches(entry); break;
    case Type::text: value.items = {parse_text(scalar(entry))}; break;
    case Type::words: each(",", [](auto word) { return parse_text(trim(word)); }); break;
    case Type::digest: value.items = {parse_digest(scalar(entry))}; break;
  }
  return value;
}

}  // namespace hoist::config
