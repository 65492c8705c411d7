#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "hoist/plugin/error.hpp"

namespace hoist::on_host {

/// Anonymous memory straight from the kernel, in huge pages where it is large enough: first touch
/// of those is about ten times as fast.
class Mapping {
 public:
  static constexpr std::size_t huge_page = std::size_t{2} << 20;

  /// `flags` are added to those of mmap.
  explicit Mapping(std::uint64_t bytes, int flags = 0) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t slack = bytes >= huge_page ? huge_page : 0;
    void* mapped = MAP_FAILED;
    if (bytes < SIZE_MAX / 2) {
      bytes_ = (bytes + page - 1) / page * page;
      mapped = mmap(nullptr, bytes_ + slack, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    }
    if (mapped == MAP_FAILED) {
      throw plugin::Error(HOIST_OUT_OF_MEMORY,
                          "the system refused " + std::to_string(bytes) + " bytes of memory");
    }
    data_ = static_cast<std::byte*>(mapped);
    if (slack == 0) return;

    // Start on a huge page. The end stays ragged, so no more is resident than was asked for.
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page;
    if (lead > 0) munmap(data_, lead);
    data_ += lead;
    munmap(data_ + bytes_, slack - lead);
    madvise(data_, bytes_, MADV_HUGEPAGE);
  }

  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), bytes_(other.bytes_) {}
  Mapping& operator=(Mapping&&) = delete;

  ~Mapping() {
    if (data_ != nullptr) munmap(data_, bytes_);
  }

  [[nodiscard]] std::byte* data() const noexcept { return data_; }

 private:
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace hoist::on_host
