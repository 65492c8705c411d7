#include "checkpoint/message.hpp"

#include <algorithm>

namespace hoist::checkpoint {

std::string quote_all(std::span<const std::string> names) {
  const std::size_t listed = std::min<std::size_t>(names.size(), 8);
  std::string text;
  for (const std::string& name : names.first(listed)) {
    text += (text.empty() ? "" : ", ") + quote(name);
  }
  if (listed < names.size()) text += fmt::format(" and {} more", names.size() - listed);
  return text;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string about(const std::filesystem::path& path, std::string_view text) {
  return fmt::format("{}: {}", printable(path.native()), text);
}

}  // namespace hoist::checkpoint
