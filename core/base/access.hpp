#pragma once

#include <utility>

namespace hoist {

/// The core's way into the public handles, which befriend this and nothing else.
struct Access {
  template <class Handle, class... Parts>
  static Handle make(Parts&&... parts) {
    return Handle(std::forward<Parts>(parts)...);
  }

  static const auto& memory(const auto& buffer) { return buffer.memory_; }
  static auto offset(const auto& buffer) { return buffer.offset_; }
  static auto extent(const auto& view) { return view.extent_; }
  static const auto& file(const auto& view) { return view.file_; }
  static const auto& owner(const auto& view) { return view.owner_; }
  static const auto& stream(const auto& handle) { return handle.stream_; }
  static const auto& kernel(const auto& handle) { return handle.kernel_; }
  static const auto& node(const auto& operation) { return operation.node_; }
  static const auto& catalog(const auto& checkpoint) { return checkpoint.catalog_; }
  static const auto& contents(const auto& adapter) { return adapter.contents_; }
  static const auto& clone(const auto& model) { return model.clone_; }
  static const auto& settings(const auto& config) { return config.settings_; }
  static const auto& state(const auto& device) { return device.state_; }
};

}  // namespace hoist
