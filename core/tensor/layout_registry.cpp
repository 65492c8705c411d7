#include <algorithm>
#include <string>
#include <utility>

#include "hoist/error.hpp"
#include "hoist/layout.hpp"
#include "tensor/layouts/builtin.hpp"

namespace hoist {

LayoutRegistry::LayoutRegistry() {
  tensor::add_scaled_layouts(*this);
  tensor::add_microscaled_layouts(*this);
  tensor::add_gguf_layouts(*this);
}

void LayoutRegistry::add(std::shared_ptr<const Layout> layout) {
  if (!layout || layout->name().empty()) {
    throw Error(ErrorCode::invalid_argument, "a layout needs a name to be registered by");
  }
  if (find(layout->name())) tensor::refuse(*layout, "there is a layout of that name already");
  layouts_.push_back(std::move(layout));
}

std::shared_ptr<const Layout> LayoutRegistry::find(std::string_view name) const noexcept {
  const auto found = std::ranges::find(layouts_, name, &Layout::name);
  return found != layouts_.end() ? *found : nullptr;
}

std::shared_ptr<const Layout> LayoutRegistry::at(std::string_view name) const {
  if (auto layout = find(name)) return layout;
  std::string message = "unknown layout \"" + std::string(name) + "\"; the layouts are ";
  for (const auto& layout : layouts_) {
    message.append(layout->name()).append(layout == layouts_.back() ? "" : ", ");
  }
  throw Error(ErrorCode::unsupported, message);
}

}  // namespace hoist
