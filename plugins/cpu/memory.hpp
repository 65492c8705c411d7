#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <optional>

#include "hoist/plugin/backend.hpp"
#include "on_host/mapping.hpp"

namespace hoist::cpu {

inline constexpr std::uint64_t alignment = 64;  // a cache line, and the widest vector

/// Large blocks are mapped and return to the kernel when freed. Small ones come from the heap,
/// which holds them back until the cache is emptied.
class OwnedMemory final : public plugin::Memory {
 public:
  OwnedMemory(std::uint64_t bytes, std::atomic<std::uint64_t>& allocated)
      : bytes_(bytes), allocated_(allocated) {
    if (bytes >= smallest_mapping) {
      mapping_.emplace(bytes);
    } else {
      heap_.reset(std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment));
      if (!heap_) throw std::bad_alloc();
    }
    allocated_ += bytes_;
  }

  ~OwnedMemory() override { allocated_ -= bytes_; }

  [[nodiscard]] hoist_native native() const noexcept override {
    return {HOIST_NATIVE_HOST_POINTER, mapping_ ? mapping_->data() : heap_.get()};
  }

 private:
  static constexpr std::uint64_t smallest_mapping = std::uint64_t{128} << 10;

  std::uint64_t bytes_;
  std::atomic<std::uint64_t>& allocated_;
  std::optional<on_host::Mapping> mapping_;
  std::unique_ptr<void, void (*)(void*)> heap_{nullptr, std::free};
};

}  // namespace hoist::cpu
