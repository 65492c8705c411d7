#include "base/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace hoist {

std::uint64_t page_bytes() noexcept { return static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE)); }

std::uint64_t whole_pages(std::uint64_t bytes) noexcept {
  const std::uint64_t rounded = (bytes + page_bytes() - 1) / page_bytes() * page_bytes();
  return rounded < bytes ? UINT64_MAX : rounded;
}

std::shared_ptr<std::byte> allocate_pages(std::uint64_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(pages), [bytes](std::byte* first) { munmap(first, bytes); }};
}

}  // namespace hoist
