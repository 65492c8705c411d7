#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace hoist {

/// Pageable memory, in huge pages where the system has them. Throws std::bad_alloc.
std::shared_ptr<std::byte> allocate_pages(std::uint64_t bytes);

}  // namespace hoist
