#include <array>
#include <cstddef>

#include "hoist/trace.hpp"

namespace hoist {

std::string_view name_of(Activity activity) noexcept {
  constexpr std::array names{"compute", "copy", "read", "write", "convert"};
  return names[static_cast<std::size_t>(activity)];
}

std::string_view name_of(StallCause cause) noexcept {
  constexpr std::array names{"link", "disk", "conversion", "no_room", "unforeseen", "queue"};
  return names[static_cast<std::size_t>(cause)];
}

std::string_view name_of(Bottleneck bottleneck) noexcept {
  constexpr std::array names{"compute", "link",  "disk",  "conversion",
                             "memory",  "order", "queue", "application"};
  return names[static_cast<std::size_t>(bottleneck)];
}

}  // namespace hoist
