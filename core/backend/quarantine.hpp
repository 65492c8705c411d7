#pragma once

#include <memory>

namespace hoist::backend {

/// Keeps something until the process ends, because a device that has stopped answering may wake up
/// and use it.
void quarantine(std::shared_ptr<const void> object) noexcept;

}  // namespace hoist::backend
