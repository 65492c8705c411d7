#include "config/resolve.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "config/keys.hpp"
#include "config/sources.hpp"
#include "config/value.hpp"

namespace hoist::config {
namespace {

using Parts = std::vector<std::string>;

bool is_chosen(std::string_view part) { return part.front() >= 'A' && part.front() <= 'Z'; }

/// The key's name with the user's own parts in place of those in capitals, as far as they go.
Parts filled_in(const Key& key, const Parts& written) {
  Parts parts;
  for (const std::string_view part : split(key.name, ".")) {
    const std::size_t at = parts.size();
    parts.emplace_back(is_chosen(part) && at < written.size() ? written[at] : part);
  }
  return parts;
}

const Key* find_key(const Parts& written) {
  const auto found =
      std::ranges::find(keys(), written, [&](const Key& key) { return filled_in(key, written); });
  return found == keys().end() ? nullptr : &*found;
}

/// The names of the keys that begin with these parts.
std::string keys_under(const Parts& table) {
  std::string names;
  for (const Key& key : keys()) {
    if (std::ranges::mismatch(table, filled_in(key, table)).in1 != table.end()) continue;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", key.name);
  }
  return names;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

/// The nearest key if one is near; otherwise the keys of that table, or all of them.
std::string advice(const Entry& entry) {
  constexpr std::size_t near = 4;
  constexpr std::size_t compared = 256;
  const std::string written = lower_case(dotted(entry.key)).substr(0, compared);
  std::string nearest;
  std::size_t least = near;
  for (const Key& key : keys()) {
    Parts parts = filled_in(key, entry.key);
    if (entry.form == Entry::Form::empty_table && parts.size() > entry.key.size()) {
      parts.resize(entry.key.size());
    }
    const std::size_t distance =
        edit_distance(written, lower_case(dotted(parts)).substr(0, compared));
    if (distance < least) {
      least = distance;
      nearest = dotted(parts);
    }
  }
  if (!nearest.empty()) return fmt::format("did you mean {}?", nearest);
  const std::string siblings = keys_under({entry.key.front()});
  return "the keys are " + (siblings.empty() ? keys_under({}) : siblings);
}

std::string normal_form(std::string_view kind, std::string_view part,
                        const PluginSettings& plugins) {
  if (kind == "BACKEND") return parse_backend_name(part, plugins);
  if (kind == "DEVICE") {
    const DeviceName name = parse_device_name(part, plugins);
    return name.selector.empty() ? name.backend : name.backend + ':' + name.selector;
  }
  if (!is_word(part)) {
    fail(ErrorCode::invalid_argument, "{} is not a name of letters, digits, - and _", quote(part));
  }
  return lower_case(part);
}

void apply(const Entry& entry, Settings& settings) {
  const Key* key = find_key(entry.key);
  if (key == nullptr) {
    if (entry.form == Entry::Form::empty_table && !keys_under(entry.key).empty()) return;
    fail(ErrorCode::bad_config, "{}: unknown key {}; {}", entry.origin, dotted(entry.key),
         advice(entry));
  }
  try {
    Parts chosen;
    const auto kinds = split(key->name, ".");
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (is_chosen(kinds[i]))
        chosen.push_back(normal_form(kinds[i], entry.key[i], settings.plugins));
    }
    key->store(settings, chosen, parse_value(*key, entry, settings.plugins));
  } catch (const Error& error) {
    fail(ErrorCode::bad_config, "{}: {}: {}", entry.origin, dotted(entry.key), error.what());
  }
}

bool defines_alias(const Entry& entry) {
  const Key* key = find_key(entry.key);
  return key != nullptr && key->type == Type::backend;
}

}  // namespace

Settings defaults() { return resolve({}, entries_of_toml(defaults_toml(), "built-in defaults")); }

Settings resolve(const Settings& base, std::vector<Entry> entries) {
  entries.insert(entries.begin(), base.entries.begin(), base.entries.end());
  Settings settings;
  for (const Entry& entry : entries) {
    if (defines_alias(entry)) apply(entry, settings);
  }
  for (const Entry& entry : entries) {
    if (!defines_alias(entry) && !entry.adds) apply(entry, settings);
  }
  for (const Entry& entry : entries) {
    if (!entry.adds) continue;
    auto& paths = settings.plugins.paths;
    const auto earlier = std::exchange(paths, {});
    apply(entry, settings);
    paths.insert(paths.begin(), earlier.begin(), earlier.end());
  }
  settings.entries = std::move(entries);
  return settings;
}

}  // namespace hoist::config
