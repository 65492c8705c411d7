#include "backend/quarantine.hpp"

#include <mutex>
#include <utility>
#include <vector>

namespace hoist::backend {

// NOLINTNEXTLINE(bugprone-exception-escape): only if host memory runs out
void quarantine(std::shared_ptr<const void> object) noexcept {
  struct Ward {
    std::mutex mutex;  // guards objects
    std::vector<std::shared_ptr<const void>> objects;
  };
  // Never destroyed, since a destructor that calls the driver would hang the exit.
  static auto* const ward = new Ward;  // NOLINT(bugprone-unhandled-exception-at-new)
  const std::lock_guard lock(ward->mutex);
  ward->objects.push_back(std::move(object));
}

}  // namespace hoist::backend
