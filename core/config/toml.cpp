// TOML to entries. The only file that includes toml++.
#include <toml++/toml.h>

#include <algorithm>
#include <map>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "config/sources.hpp"

namespace hoist::config {
namespace {

/// Each dot of a key nests a table, and toml++ recurses through those without any limit.
void refuse_deep_keys(std::string_view text, std::string_view name) {
  constexpr std::ptrdiff_t most_dots = 2'000;
  std::ptrdiff_t dots = 0;
  std::size_t number = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    if (!trim(line).starts_with('#')) dots += std::ranges::count(line, '.');
    if (dots > most_dots) {
      fail(ErrorCode::bad_config, "{}:{}: the settings hold more than the limit of {} dots", name,
           number, most_dots);
    }
  }
}

/// Text pasted from a web page has no-break spaces, which TOML allows only within quotes.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view no_break = "\u00a0";
  std::string result;
  char closer = '\0';  // of the string or comment that is open
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (closer == '\0' && text.substr(at).starts_with(no_break)) {
      result += ' ';
      at += no_break.size() - 1;
      continue;
    }
    result += c;
    if (closer == '"' && c == '\\') {
      result += text.substr(++at, 1);
    } else if (c == closer) {
      closer = '\0';
    } else if (closer == '\0' && (c == '"' || c == '\'' || c == '#')) {
      closer = c == '#' ? '\n' : c;
    }
  }
  return result;
}

toml::table parse(std::string_view text, std::string_view name) {
  refuse_deep_keys(text, name);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const auto [line, column] = error.source().begin;
    const auto lines = split(text, "\n");
    const std::string_view shown = lines[std::clamp<std::size_t>(line, 1, lines.size()) - 1];
    const bool has_value = shown.find('=') != std::string_view::npos;
    const bool has_quotes = shown.find_first_of("\"'") != std::string_view::npos;
    const bool has_colon = shown.find(':') != std::string_view::npos;
    std::string_view hint;
    if (!has_quotes && has_value)
      hint = "; text and sizes go in straight quotes, as in memory = \"8GiB\"";
    if (!has_quotes && has_colon && trim(shown).starts_with('[')) {
      hint = "; a device's id goes in quotes, as in [devices.\"NAME:0\"]";
    }
    fail(ErrorCode::bad_config, "{}:{}:{}: {} is not TOML ({}){}", name, line, column,
         quote(trim(shown)), printable(error.description()), hint);
  }
}

std::string text_of(const toml::node& node, const Entry& entry) {
  const auto refuse = [&](std::string_view why) {
    fail(ErrorCode::bad_config, "{}: {}: {}", entry.origin, dotted(entry.key), why);
  };
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "true" : "false";
  if (!node.is_string()) refuse("a value is text, a number, true, false, or a list of those");
  const std::string& text = node.as_string()->get();
  if (text.find(replacement_character) != std::string::npos) {
    refuse("the value is neither UTF-8 nor UTF-16; save the file as UTF-8");
  }
  return text;
}

/// Tables are kept sorted by name, so the order written has to be restored from positions.
using EntriesByPosition = std::multimap<toml::source_position, Entry>;

void flatten(const toml::table& table, const std::vector<std::string>& prefix,
             std::string_view name, EntriesByPosition& entries) {
  constexpr std::size_t deepest = 8;
  for (const auto& [part, node] : table) {
    const toml::source_position at = part.source().begin;
    Entry entry{.key = prefix, .origin = fmt::format("{}:{}:{}", name, at.line, at.column)};
    entry.key.emplace_back(part.str());
    if (const auto* inner = node.as_table()) {
      if (!inner->empty() && prefix.size() < deepest) {
        flatten(*inner, entry.key, name, entries);
        continue;
      }
      entry.form = Entry::Form::empty_table;
    } else if (const auto* list = node.as_array()) {
      entry.form = Entry::Form::list;
      for (const toml::node& item : *list) entry.values.push_back(text_of(item, entry));
    } else {
      entry.values.push_back(text_of(node, entry));
    }
    entries.emplace(at, std::move(entry));
  }
}

}  // namespace

std::vector<Entry> entries_of_toml(std::string_view bytes, std::string_view name) {
  if (bytes.size() > largest_config) {
    fail(ErrorCode::bad_config, "{}: it is larger than the limit of {}", name,
         format_size(largest_config));
  }
  EntriesByPosition found;
  flatten(parse(with_plain_spaces(decode_text(bytes)), name), {}, name, found);
  std::vector<Entry> entries;
  for (auto& [position, entry] : found) entries.push_back(std::move(entry));
  return entries;
}

}  // namespace hoist::config
