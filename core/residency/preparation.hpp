#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "residency/clone.hpp"

namespace hoist::residency {

/// Gives the models as much of their devices as they want and can have, evicting others for it, and
/// starts to load them. If it throws, every model has what it had. With `working_memory` it returns
/// an operation for their resident weights. Without, it is a plain load: nobody waits, and what was
/// kept as working memory before still is. With `on_progress` it waits for those weights itself.
Operation prepare(std::span<const Clone* const> clones, std::optional<std::uint64_t> working_memory,
                  bool full, const OnProgress& on_progress = {});

/// Throws as `prepare` would if it can never run, but leaves the device alone until its first
/// lease. Its files are read into the page cache, if there is room.
void keep_on_host(const Clone& clone);

/// The plan that preparing it alone would give it.
Plan foresee(const Clone& clone);

}  // namespace hoist::residency
