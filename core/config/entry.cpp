#include "config/entry.hpp"

#include "base/text.hpp"

namespace hoist::config {

std::string dotted(const std::vector<std::string>& key) {
  std::string text;
  for (const std::string& part : key) {
    if (!text.empty()) text += '.';
    text += is_word(part) ? part : quote(part);
  }
  return text;
}

}  // namespace hoist::config
