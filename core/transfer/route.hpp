// The choice of a route, as a pure function.
#pragma once

#include <cstdint>
#include <string_view>

#include "backend/backend.hpp"

namespace hoist::transfer {

/// Where bytes come from or go to.
struct Space {
  enum class Kind : std::uint8_t { file, host, device };
  Kind kind = Kind::host;
  const backend::Description* device = nullptr;

  /// Whether a host thread can read or write it itself.
  [[nodiscard]] bool on_host() const noexcept {
    return kind != Kind::device || device->info.host_addressable;
  }
};

enum class Strategy : std::uint8_t { direct, peer, staged };

struct Route {
  Strategy strategy = Strategy::direct;
  /// Staged between two devices that cannot use the same pinned memory.
  bool recopies = false;
  std::string_view reason;
};

/// `peers` says whether the target device can read the source device's memory.
Route choose_route(Space from, Space to, bool peers);

}  // namespace hoist::transfer
