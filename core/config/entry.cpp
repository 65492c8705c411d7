#include "config/entry.hpp"

#include <utility>

#include "base/text.hpp"

namespace hoist::config {

Entry unreadable(ConfigOrigin origin, std::string why, Path key) {
  return {.key = std::move(key),
          .form = Entry::Form::unreadable,
          .values = {std::move(why)},
          .origin = std::move(origin)};
}

std::string dotted(const Path& key) {
  std::string text;
  for (const std::string& part : key) {
    if (!text.empty()) text += '.';
    text += is_word(part) ? part : quote(part);
  }
  return text;
}

}  // namespace hoist::config
