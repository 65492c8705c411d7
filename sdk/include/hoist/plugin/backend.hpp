// The required hooks as classes. Destructors stand for the hooks that release.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "hoist/plugin.h"

// The ABI's handles are the bases of the classes below, so a static_cast leads from one to the
// other.
// NOLINTBEGIN(readability-identifier-naming)
struct hoist_backend {};
struct hoist_device {};
struct hoist_memory {};
struct hoist_stream {};
struct hoist_timestamp {};
struct hoist_module {};
struct hoist_kernel {};
// NOLINTEND(readability-identifier-naming)

namespace hoist::plugin {

/// Something that the host holds by a handle, and that therefore never moves.
template <class Handle>
class Object : public Handle {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;
};

class Memory : public Object<hoist_memory> {
 public:
  [[nodiscard]] virtual hoist_native native() const noexcept = 0;
};

class Stream : public Object<hoist_stream> {
 public:
  [[nodiscard]] virtual hoist_native native() const noexcept = 0;

  virtual std::uint64_t mark() = 0;
  /// Returns the latest tick reached, which is below `tick` after a timeout.
  virtual std::uint64_t wait(std::uint64_t tick, std::chrono::nanoseconds timeout) = 0;
  virtual void follow(Stream& leader, std::uint64_t tick) = 0;

  // Never called with 0 bytes.
  virtual void copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) = 0;
  virtual void copy_to_host(void* to, hoist_place from, std::uint64_t bytes) = 0;
  virtual void copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) = 0;
};

class Device : public Object<hoist_device> {
 public:
  virtual std::uint64_t free_bytes() = 0;
  virtual std::unique_ptr<Memory> allocate(std::uint64_t bytes) = 0;
  virtual std::unique_ptr<Stream> create_stream(std::uint32_t purpose) = 0;

  /// Override to withhold a group that the class derives from but this device or driver lacks.
  [[nodiscard]] virtual bool offers(std::uint32_t /*group*/) const noexcept { return true; }
};

/// A derived class is constructed from a `Host`.
class Backend : public Object<hoist_backend> {
 public:
  [[nodiscard]] virtual std::uint32_t device_count() const noexcept = 0;
  /// `index` is in range, and `info` is zeroed.
  virtual void describe(std::uint32_t index, hoist_device_info& info) = 0;
  virtual std::unique_ptr<Device> open(std::uint32_t index) = 0;
};

/// The address of a place, for backends whose native memory is a pointer.
inline std::byte* address_of(hoist_place place) noexcept {
  return static_cast<std::byte*>(static_cast<Memory*>(place.memory)->native().value) + place.offset;
}

}  // namespace hoist::plugin
