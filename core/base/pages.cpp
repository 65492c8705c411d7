#include "base/pages.hpp"

#include <sys/mman.h>

#include <new>

namespace hoist {

std::shared_ptr<std::byte> allocate_pages(std::uint64_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(pages), [bytes](std::byte* first) { munmap(first, bytes); }};
}

}  // namespace hoist
