#include "hoist/buffer.hpp"

#include "backend/memory.hpp"
#include "base/fail.hpp"

namespace hoist {

Buffer Buffer::slice(std::uint64_t offset, std::uint64_t bytes) const {
  if (offset > bytes_ || bytes > bytes_ - offset) {
    fail(ErrorCode::invalid_argument, "{} bytes at offset {} run past a buffer of {} bytes", bytes,
         offset, bytes_);
  }
  return {memory_, offset_ + offset, bytes};
}

Native Buffer::native() const noexcept { return memory_ ? memory_->native(offset_) : Native{}; }

void* Buffer::address() const {
  const Native where = native();
  if (memory_ && where.kind != NativeKind::host_pointer &&
      where.kind != NativeKind::device_pointer) {
    fail(ErrorCode::unsupported, "{}: its memory has no addresses; use Buffer::native",
         memory_->device().id());
  }
  return where.value;
}

}  // namespace hoist
