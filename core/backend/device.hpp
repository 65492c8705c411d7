#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "backend/backend.hpp"
#include "backend/groups.hpp"
#include "backend/quarantine.hpp"
#include "backend/status.hpp"
#include "base/fork.hpp"
#include "hoist/dtype.hpp"
#include "hoist/units.hpp"

namespace hoist::backend {

/// An open device. All that is made on it keeps it open.
///
/// It is *lost*, for good, once its driver says so or it is *stuck*: its work has made no progress
/// for the timeout. A stuck device may yet wake up, and any call to it may block. So no hook of it
/// is called again, and nothing that it could touch is released.
class Device : public std::enable_shared_from_this<Device> {
 public:
  /// With a `timeout` of zero it is never stuck.
  Device(std::shared_ptr<Backend> backend, unsigned index, Seconds timeout);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  [[nodiscard]] const Description& description() const noexcept { return description_; }
  [[nodiscard]] const DeviceInfo& info() const noexcept { return description_.info; }
  [[nodiscard]] const std::string& id() const noexcept { return description_.info.id; }
  [[nodiscard]] const Capabilities& capabilities() const noexcept { return groups_.capabilities; }

  [[nodiscard]] const hoist_plugin& table() const noexcept { return backend_->table(); }
  [[nodiscard]] const Groups& groups() const noexcept { return groups_; }
  [[nodiscard]] hoist_device* handle() const noexcept { return handle_; }
  [[nodiscard]] validation::Validator* validator() const noexcept { return backend_->validator(); }
  [[nodiscard]] const Birthplace& birthplace() const noexcept { return birthplace_; }

  /// Calls a hook on this device, and throws "ID: cannot ACTION: reason" if it fails.
  template <class Hook, class... Args>
  void call(std::string_view action, Hook hook, Args... args) const {
    birthplace_.refuse_if_inherited();
    if (is_stuck()) refuse_as_lost();
    hoist_message message;
    message.text[0] = '\0';
    const hoist_status status = hook(handle_, args..., &message);
    if (status != HOIST_OK) fail_call(status, action, message);
  }
  /// Calls a hook that releases something, unless the device is stuck.
  template <class Hook, class Handle>
  void release(Hook hook, Handle* object) const noexcept {
    if (!is_stuck()) return hook(handle_, object);
    quarantine(std::shared_ptr<const void>(std::shared_ptr<void>(), object));
  }

  [[nodiscard]] Seconds timeout() const noexcept { return timeout_; }
  [[nodiscard]] bool is_lost() const noexcept { return health_ != Health::working; }
  [[nodiscard]] bool is_stuck() const noexcept { return health_ == Health::stuck; }
  void refuse_if_lost() const {
    if (is_lost()) refuse_as_lost();
  }
  /// Makes it stuck, because of the stream with that name, and throws as all calls will.
  [[noreturn]] void give_up_on(std::string_view stream) const;

  /// Empty if the driver cannot say.
  [[nodiscard]] std::optional<std::uint64_t> free_bytes() const;
  void empty_cache() const;
  [[nodiscard]] std::shared_ptr<std::byte> allocate_pinned(std::uint64_t bytes) const;
  /// Pins the caller's own memory for as long as the result lives.
  [[nodiscard]] std::shared_ptr<std::byte> pin(std::span<std::byte> range) const;
  /// Enables peer copies from `source` if they are possible.
  [[nodiscard]] bool can_read(const Device& source) const;
  /// Throws if the device cannot do this conversion.
  void prepare_conversion(DType from, DType to) const;
  /// Whether Stream::decode and Stream::add_low_rank work. The first call for each case may build a
  /// kernel, and later ones only look the answer up.
  [[nodiscard]] bool can_decode(const std::string& layout, DType to) const;
  [[nodiscard]] bool can_add_low_rank(DType dtype) const;

  /// Counts the streams that have been made for a purpose, this one included.
  unsigned number_stream(std::uint32_t purpose) const { return ++streams_made_.at(purpose); }

 private:
  enum class Health : std::uint8_t { working, lost, stuck };

  [[noreturn]] void refuse_as_lost() const;
  [[noreturn]] void fail_call(hoist_status status, std::string_view action,
                              const hoist_message& message) const;
  [[nodiscard]] bool confirms_loss() const;
  void lose(Health health, std::string reason) const;
  template <class Hook, class... Args>
  bool prepares(const std::string& what, DType dtype, Hook hook, Args... args) const;

  Birthplace birthplace_;
  std::shared_ptr<Backend> backend_;
  const Description& description_;
  hoist_device* handle_;
  Groups groups_;
  Seconds timeout_;
  mutable std::array<std::atomic<unsigned>, 2> streams_made_{};

  mutable std::mutex mutex_;  // guards changes to all below
  mutable std::atomic<Health> health_{Health::working};
  mutable std::string loss_;  // why it is not working
  mutable std::map<std::pair<std::string, DType>, bool> prepared_;
};

}  // namespace hoist::backend
