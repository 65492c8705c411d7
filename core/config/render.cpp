#include "config/render.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>
#include <utility>

#include "base/text.hpp"

namespace hoist::config {
namespace {

/// Control characters are escaped, so it is safe for a terminal too.
std::string toml_string(std::string_view text) {
  std::string result = "\"";
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const auto next = static_cast<unsigned char>(at + 1 < text.size() ? text[at + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {
      result += fmt::format("\\u{:04x}", next);
      ++at;
    } else if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\u{:04x}", byte);
    } else {
      result.append(byte == '"' || byte == '\\' ? "\\" : "").push_back(text[at]);
    }
  }
  return result + '"';
}

template <class Item, class Render>
std::string toml_list(const std::vector<Item>& items, const Render& render) {
  std::vector<std::string> texts(items.size());
  std::ranges::transform(items, texts.begin(), render);
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

std::string toml_patch(const PatchSettings& patch) {
  return fmt::format("{{ file = {}, strength = {} }}", toml_string(patch.file.native()),
                     patch.strength);
}

/// In the largest unit that divides it.
std::string toml_size(const Size& size) {
  if (size.share) {
    std::string digits = fmt::format("{:.7f}", 100 * *size.share);
    digits.erase(digits.find_last_not_of('0') + 1);
    if (digits.ends_with('.')) digits.pop_back();
    return '"' + digits + "%\"";
  }
  using Unit = std::pair<std::uint64_t, std::string_view>;
  for (const auto& [bytes, unit] : {Unit{gib, "GiB"}, Unit{1'000'000'000, "GB"}, Unit{mib, "MiB"},
                                    Unit{1'000'000, "MB"}, Unit{kib, "KiB"}}) {
    if (size.bytes > 0 && size.bytes % bytes == 0)
      return fmt::format("\"{}{}\"", size.bytes / bytes, unit);
  }
  return size.bytes == 0 ? "0" : fmt::format("\"{}B\"", size.bytes);
}

std::string toml_duration(Seconds duration) {
  const auto count = std::chrono::round<std::chrono::nanoseconds>(duration).count();
  using Unit = std::pair<std::int64_t, std::string_view>;
  for (const auto& [length, unit] : {Unit{60'000'000'000, "min"}, Unit{1'000'000'000, "s"},
                                     Unit{1'000'000, "ms"}, Unit{1'000, "us"}}) {
    if (count % length == 0) return fmt::format("\"{}{}\"", count / length, unit);
  }
  return fmt::format("\"{}ns\"", count);
}

Path table_of(const Path& key) { return {key.begin(), key.end() - 1}; }

}  // namespace

std::optional<std::string> one_word(const Key& key, const Value& value) {
  switch (key.type) {
    case Type::devices:
      if (value.items.size() > 1) return std::nullopt;
      return value.items.empty() ? "auto" : value.items[0];
    case Type::choice:
    case Type::backend:
    case Type::file:
    case Type::file_to_write:
    case Type::text:
    case Type::digest: return value.items[0];
    default: return std::nullopt;
  }
}

std::string toml_of(const Key& key, const Value& value) {
  switch (key.type) {
    case Type::count: return std::to_string(value.number);
    case Type::size:
    case Type::size_or_share: return toml_size(value.size);
    case Type::duration: return toml_duration(value.duration);
    case Type::time_limit:
      return value.duration > Seconds{} ? toml_duration(value.duration) : "\"off\"";
    case Type::flag: return value.number != 0 ? "true" : "false";
    case Type::patches: return toml_list(value.patches, toml_patch);
    default: break;
  }
  if (const auto word = one_word(key, value)) return toml_string(*word);
  return toml_list(value.items, toml_string);
}

std::vector<const Assignments::value_type*> in_order(const Assignments& assignments) {
  const auto place = [](const Assignments::value_type& pair) {
    const auto& [path, assignment] = pair;
    const auto first = std::ranges::find_if(
        keys(), [&, table = path[0] + '.'](const Key& key) { return key.name.starts_with(table); });
    return std::tuple(&*first, table_of(path), assignment.key, path.back(), &pair);
  };
  std::vector<decltype(place(*assignments.begin()))> places;
  places.reserve(assignments.size());
  for (const auto& pair : assignments) places.push_back(place(pair));
  std::ranges::sort(places);
  std::vector<const Assignments::value_type*> sorted(places.size());
  std::ranges::transform(places, sorted.begin(), [](const auto& at) { return std::get<4>(at); });
  return sorted;
}

std::vector<Setting> list_of(const Assignments& assignments) {
  std::vector<Setting> list;
  list.reserve(assignments.size());
  for (const auto* pair : in_order(assignments)) {
    const auto& [path, assignment] = *pair;
    list.push_back({dotted(path), toml_of(*assignment.key, assignment.value), assignment.origin});
  }
  return list;
}

std::string toml_of(const Assignments& assignments) {
  std::string text;
  Path table;
  for (const auto* pair : in_order(assignments)) {
    const auto& [path, assignment] = *pair;
    if (std::exchange(table, table_of(path)) != table_of(path)) {
      text += fmt::format("{}[{}]\n", text.empty() ? "" : "\n", dotted(table));
    }
    const std::string line = path.back() + " = " + toml_of(*assignment.key, assignment.value);
    text += fmt::format("{:<30}  # {}\n", line, to_string(assignment.origin));
  }
  return text;
}

}  // namespace hoist::config
