#include "backend/memory.hpp"

#include <utility>

namespace hoist::backend {

Memory::Memory(std::shared_ptr<const Device> device, std::uint64_t bytes, Kind kind,
               std::shared_ptr<const void> receipt)
    : device_(std::move(device)), receipt_(std::move(receipt)) {
  if (kind == Kind::unified) {
    device_->call("allocate unified memory", device_->groups().unified.unified_allocate, bytes,
                  &handle_, &native_);
  } else {
    device_->call("allocate", device_->table().memory_allocate, bytes, &handle_, &native_);
  }
}

Memory::Memory(std::shared_ptr<const Device> device, std::uint64_t bytes, hoist_native native)
    : device_(std::move(device)), native_(native) {
  device_->call("import a buffer", device_->groups().import.memory_import, native, bytes, &handle_);
}

Memory::~Memory() {
  if (device_->birthplace().is_inherited()) return;
  device_->release(device_->table().memory_free, handle_);
  if (device_->is_stuck()) quarantine(std::move(receipt_));  // it is still reserved
}

Native Memory::native(std::uint64_t offset) const noexcept {
  const auto kind = static_cast<NativeKind>(native_.kind);
  if (kind == NativeKind::host_pointer || kind == NativeKind::device_pointer) {
    return {kind, static_cast<std::byte*>(native_.value) + offset, 0};
  }
  return {kind, native_.value, offset};
}

}  // namespace hoist::backend
