// The keys in words.
#include <fmt/format.h>

#include "base/text.hpp"
#include "config/render.hpp"

namespace hoist {
namespace {

using config::Key;
using config::Type;

std::string size_in_words(const Key& key) {
  if (key.type == Type::size_or_share) return "a size or a percentage";
  if (key.most == UINT64_MAX) return "a size";
  return fmt::format("{} to {}", format_size(key.least), format_size(key.most));
}

std::string values_in_words(const Key& key) {
  const auto choices = [&] {
    return fmt::format("`{}`", fmt::join(split(key.choices, ", "), "`, `"));
  };
  switch (key.type) {
    case Type::count: return fmt::format("{} to {}", key.least, key.most);
    case Type::size:
    case Type::size_or_share: return size_in_words(key);
    case Type::duration: return "1ms to 24h";
    case Type::time_limit: return "1ms to 24h, or `off`";
    case Type::flag: return "`true`, `false`";
    case Type::choice: return choices();
    case Type::choices: return "a list of " + choices();
    case Type::backend: return "a backend";
    case Type::backends: return "a list of backends";
    case Type::devices: return "`auto`, a device, or a list of them";
    case Type::file_to_write:
    case Type::file: return "a path";
    case Type::files:
    case Type::folders: return "a list of paths";
    case Type::patches: return "a list of paths, or of `{ file, strength }`";
    case Type::text: return "text";
    case Type::words: return "a list of names";
    case Type::digest: return "64 hexadecimal digits";
  }
  return {};
}

std::string default_in_words(const Key& key) {
  std::vector<std::string> values;
  for (const auto& [path, assignment] : config::defaults().provenance->assignments) {
    if (assignment.key != &key) continue;
    const std::string name = key.name.ends_with(path.back()) ? "" : path.back() + " = ";
    std::string value = name + config::toml_of(key, assignment.value);
    std::erase(value, '"');
    if (value != "[]") values.push_back('`' + value + '`');
  }
  if (!values.empty()) return fmt::format("{}", fmt::join(values, ", "));
  return key.unset.empty() ? "none" : std::string(key.unset);
}

}  // namespace

std::vector<ConfigKey> Config::keys() {
  std::vector<ConfigKey> rows;
  rows.reserve(config::keys().size());
  for (const Key& key : config::keys()) {
    rows.push_back({std::string(key.name), values_in_words(key), default_in_words(key),
                    std::string(key.description), key.takes_effect});
  }
  return rows;
}

}  // namespace hoist
