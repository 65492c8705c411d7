#include "html.hpp"

#include "hoist/text.hpp"

namespace hoist::cli {

std::string escape_html(std::string_view text) {
  constexpr std::size_t longest = 500;
  std::string shown = printable(text.substr(0, longest + 4));
  if (shown.size() > longest) {
    std::size_t end = longest;
    while ((shown[end] & 0xC0) == 0x80) --end;  // not within a character
    shown.replace(end, std::string::npos, "…");
  }
  std::string escaped;
  for (const char letter : shown) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

}  // namespace hoist::cli
