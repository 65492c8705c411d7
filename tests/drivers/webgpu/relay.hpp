// A library that passes every call on to the real wgpu-native, but can stage what lavapipe never
// does. Work is reported done a few polls late, so that a stream is found busy however the threads
// are scheduled. It exports one Relay, as `wgpu_relay`.
#pragma once

#include <cstdint>

namespace hoist::drivers {

struct Relay {
  std::uint32_t major_version = 0;  ///< claimed instead of the real one, unless 0
  bool is_full = false;             ///< no buffer can be made

  /// While held, no queue reports that its work is done.
  void (*hold)(bool held) = nullptr;
  /// Destroys the newest device, and has wgpu notice.
  void (*lose_device)() = nullptr;
};

}  // namespace hoist::drivers
