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
#include "backend/status.hpp"
#include "base/fork.hpp"
#include "hoist/dtype.hpp"

namespace hoist::backend {

/// An open device. All that is made on it keeps it open.
class Device : public std::enable_shared_from_this<Device> {
 public:
  Device(std::shared_ptr<Backend> backend, unsigned index);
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
  [[nodiscard]] const Birthplace& birthplace() const noexcept { return birthplace_; }

  /// Calls a hook on this device, and throws "ID: cannot ACTION: reason" if it fails.
  template <class Hook, class... Args>
  void call(std::string_view action, Hook hook, Args... args) const {
    birthplace_.refuse_if_inherited();
    checked(id(), action, hook, handle_, args...);
  }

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
  template <class Hook, class... Args>
  bool prepares(const std::string& what, DType dtype, Hook hook, Args... args) const;

  Birthplace birthplace_;
  std::shared_ptr<Backend> backend_;
  const Description& description_;
  hoist_device* handle_;
  Groups groups_;
  mutable std::array<std::atomic<unsigned>, 2> streams_made_{};

  mutable std::mutex prepared_mutex_;  // guards prepared_
  mutable std::map<std::pair<std::string, DType>, bool> prepared_;
};

}  // namespace hoist::backend
