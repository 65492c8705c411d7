#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace hoist {

std::uint64_t page_bytes() noexcept;
/// Rounds up to a multiple of the page size, or to the largest number if there is none.
std::uint64_t whole_pages(std::uint64_t bytes) noexcept;

/// Pageable memory, in huge pages where the system has them. Throws std::bad_alloc.
std::shared_ptr<std::byte> allocate_pages(std::uint64_t bytes);

}  // namespace hoist
