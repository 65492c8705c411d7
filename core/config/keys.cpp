#include "config/keys.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace hoist::config {
namespace {

/// Whether its parts begin with these, whatever the user may choose.
bool begins_with(const Key& key, const Path& written) {
  return std::ranges::mismatch(written, split(key.name, "."), [](const auto& given, auto part) {
           return is_chosen(part) || given == part;
         }).in1 == written.end();
}

std::size_t depth_of(const Key& key) { return std::ranges::count(key.name, '.') + 1U; }

}  // namespace

std::span<const Key> keys() {
  static const std::vector<Key> all = [] {
    std::vector<Key> joined;
    for (const auto some : {plugin_keys(), memory_keys(), work_keys(), model_keys(), log_keys()}) {
      joined.insert(joined.end(), some.begin(), some.end());
    }
    return joined;
  }();
  return all;
}

const Key* find_key(const Path& written) {
  for (const Key& key : keys()) {
    if (key.name.starts_with(written[0]) && depth_of(key) == written.size() &&
        begins_with(key, written)) {
      return &key;
    }
  }
  return nullptr;
}

std::vector<std::string_view> keys_under(const Path& table) {
  std::vector<std::string_view> names;
  for (const Key& key : keys()) {
    if (begins_with(key, table)) names.push_back(key.name);
  }
  return names;
}

std::optional<std::string> nearest_key(const Path& written, bool is_table) {
  constexpr std::size_t compared = 256;
  const auto comparable = [](const Path& path) {
    return lower_case(dotted(path)).substr(0, compared);
  };
  const std::string given = comparable(written);
  std::optional<std::string> nearest;
  std::size_t least = 4;
  for (const Key& key : keys()) {
    Path path;
    for (const std::string_view part : split(key.name, ".")) {
      if (is_table && path.size() == written.size()) break;
      // The last part of a value's key is not the name of a table.
      const bool is_given =
          path.size() + (path.size() + 1 < depth_of(key) && !is_table ? 1 : 0) < written.size();
      path.emplace_back(is_chosen(part) && is_given ? written[path.size()] : part);
    }
    const std::size_t distance = edit_distance(given, comparable(path), least);
    if (distance < least) {
      least = distance;
      nearest = dotted(path);
    }
  }
  if (nearest || is_table) return nearest;

  // The right word in the wrong table, as when a header is missing or was left in a comment.
  for (const Key& key : keys()) {
    if (split(key.name, ".").back() != lower_case(written.back())) continue;
    if (key.name.starts_with(written[0] + '.')) return std::string(key.name);
    if (!nearest) nearest = key.name;
  }
  return nearest;
}

}  // namespace hoist::config
