// TOML to entries. The only file of config/ that includes toml++.
#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "config/sources.hpp"
#include "config/toml_parser.hpp"

namespace hoist::config {
namespace {

using Lines = std::vector<std::string_view>;

/// Tables are kept sorted by name, so the order written has to be restored from positions.
using EntriesByPosition = std::multimap<toml::source_position, Entry>;

/// toml++ keeps only a number's value, but the version 2.10 is not 2.1, and 8.0 is not 8 bytes.
using Decimals = std::map<toml::source_position, std::string_view>;

/// Each dot of a key nests a table, and toml++ recurses through those without any limit.
std::optional<Entry> too_deep(const Lines& lines, const std::string& name) {
  constexpr std::ptrdiff_t most_dots = 2'000;
  std::ptrdiff_t dots = 0;
  unsigned number = 0;
  for (const std::string_view line : lines) {
    ++number;
    if (!trim(line).starts_with('#')) dots += std::ranges::count(line, '.');
    if (dots > most_dots) {
      return unreadable({name, number, 1},
                        fmt::format("the settings hold more than the limit of {} dots", most_dots));
    }
  }
  return std::nullopt;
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

toml::table parse_lines(std::span<const std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) text.append(line).push_back('\n');
  return toml::parse(text);
}

bool is_header(std::string_view line) { return trim(line).starts_with('['); }

/// As opposed to a comment, or the rest of a list.
bool begins_statement(std::string_view line) {
  const std::size_t first = line.find_first_of("=#{");
  return is_header(line) || (first != std::string_view::npos && line[first] == '=');
}

bool is_toml(std::span<const std::string_view> lines) try {
  parse_lines(lines);
  return true;
} catch (const toml::parse_error&) {
  return false;
}

/// Where the statement begins that an error is in. A list that was left open is noticed only later.
std::size_t start_of_statement(const Lines& lines, std::size_t at) {
  if (is_toml({lines.data(), at})) return at;
  while (at-- > 0) {
    if (begins_statement(lines[at])) return at;
  }
  return 0;
}

/// Leaves the others' line numbers as they are. A table goes with its header, or else its keys
/// would be taken for those of the table before.
void blank_statement(Lines& lines, std::size_t at) {
  const auto begins_next = is_header(lines[at]) ? is_header : begins_statement;
  do {
    lines[at++] = {};
  } while (at < lines.size() && !begins_next(lines[at]));
}

std::string_view likely_fix(std::string_view line) {
  const auto has = [&](std::string_view any) { return line.find_first_of(any) != line.npos; };
  if (trim(line).starts_with("```")) return "; it is Markdown's fence, so remove the line";
  if (has("\\")) return "; a path is written with /, or in single quotes";
  if (is_header(line)) {
    return has(":") && !has("\"'") ? R"(; a device's id goes in quotes, as in [devices."NAME:0"])"
                                   : "";
  }
  if (!has("=")) return has(":") ? "; a setting is written KEY = VALUE" : "";
  return has("\"'[") ? "" : R"(; text and sizes go in straight quotes, as in memory = "8GiB")";
}

/// toml++ stops at the first error, so each is noted and taken out until the rest can be read.
toml::table parse_what_can_be(Lines lines, const std::string& name, EntriesByPosition& entries) {
  while (entries.size() <= most_problems) {
    try {
      return parse_lines(lines);
    } catch (const toml::parse_error& error) {
      const toml::source_position at = error.source().begin;
      const std::size_t line = std::clamp<std::size_t>(at.line, 1, lines.size()) - 1;
      const std::size_t start = start_of_statement(lines, line);
      std::string why = fmt::format("{} is not TOML ({}){}", quote(trim(lines[line])),
                                    printable(error.description()), likely_fix(lines[line]));
      if (start != line) why += fmt::format("; it continues line {}", start + 1);
      entries.emplace(at, unreadable({name, at.line, at.column}, std::move(why)));
      blank_statement(lines, start);
    }
  }
  return {};
}

/// All that looks like a number with a point and no exponent. Columns count characters.
Decimals decimals_in(const Lines& lines) {
  Decimals decimals;
  toml::source_position at{};
  for (std::string_view rest : lines) {
    at = {at.line + 1, 1};
    while (!rest.empty()) {
      const std::string_view number = rest.substr(0, rest.find_first_not_of("+-0123456789._eE"));
      if (number.find('.') != number.npos && number.find_first_of("eE") == number.npos) {
        decimals.emplace(at, number);
      }
      const std::size_t step = std::max<std::size_t>(number.size(), 1);
      const bool continues_a_character = (static_cast<unsigned char>(rest[0]) & 0xc0U) == 0x80U;
      if (!continues_a_character) at.column += static_cast<toml::source_index>(step);
      rest.remove_prefix(step);
    }
  }
  return decimals;
}

std::string text_of(const toml::node& node, const Decimals& decimals) {
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) {
    const auto written = decimals.find(node.source().begin);
    if (written == decimals.end()) return fmt::format("{}", real->get());
    std::string text(written->second);
    std::erase_if(text, [](char c) { return c == '_' || c == '+'; });
    return text;
  }
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "true" : "false";
  if (!node.is_string()) {
    fail(ErrorCode::bad_config, "a value is text, a number, true, false, or a list of those");
  }
  const std::string& text = node.as_string()->get();
  if (text.find(replacement_character) != std::string::npos) {
    fail(ErrorCode::bad_config, "the value is neither UTF-8 nor UTF-16; save the file as UTF-8");
  }
  return text;
}

void add_item(const toml::node& item, const Decimals& decimals, Entry& list) {
  if (const auto* table = item.as_table()) {
    Entry::Table& fields = list.tables[list.values.size()];
    for (const auto& [name, field] : *table) fields.emplace(name.str(), text_of(field, decimals));
  }
  list.values.push_back(item.is_table() ? "" : text_of(item, decimals));
}

Entry entry_of_node(const toml::node& node, const Decimals& decimals, const Path& key,
                    const ConfigOrigin& origin) try {
  Entry entry{.key = key, .origin = origin};
  if (node.is_table()) {
    entry.form = Entry::Form::empty_table;
  } else if (const auto* list = node.as_array()) {
    entry.form = Entry::Form::list;
    for (const toml::node& item : *list) add_item(item, decimals, entry);
  } else {
    entry.values.push_back(text_of(node, decimals));
  }
  return entry;
} catch (const Error& error) {
  return unreadable(origin, error.what(), key);
}

void flatten(const toml::table& table, const Decimals& decimals, const Path& prefix,
             const std::string& name, EntriesByPosition& entries) {
  constexpr std::size_t deepest = 8;
  for (const auto& [part, node] : table) {
    Path key = prefix;
    key.emplace_back(part.str());
    const toml::source_position at = part.source().begin;
    if (const auto* inner = node.as_table();
        inner != nullptr && !inner->empty() && prefix.size() < deepest) {
      flatten(*inner, decimals, key, name, entries);
    } else {
      entries.emplace(at, entry_of_node(node, decimals, key, {name, at.line, at.column}));
    }
  }
}

}  // namespace

std::vector<Entry> entries_of_toml(std::string_view bytes, std::string_view name) {
  const std::string source(name);
  if (bytes.size() > largest_config) {
    return {unreadable({source}, "it is larger than the limit of " + format_size(largest_config))};
  }
  const std::string text = with_plain_spaces(decode_text(bytes));
  const Lines lines = split(text, "\n");
  if (auto refusal = too_deep(lines, source)) return {std::move(*refusal)};

  EntriesByPosition found;
  flatten(parse_what_can_be(lines, source, found), decimals_in(lines), {}, source, found);
  std::vector<Entry> entries;
  entries.reserve(found.size());
  for (auto& [position, entry] : found) entries.push_back(std::move(entry));
  return entries;
}

}  // namespace hoist::config
