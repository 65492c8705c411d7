#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/stream.hpp"
#include "base/fork.hpp"
#include "config/current.hpp"
#include "memory/budget.hpp"
#include "memory/host_pool.hpp"
#include "residency/venue.hpp"

namespace hoist::runtime {

/// What the devices of one runtime share.
struct Commons {
  Log log;
  std::shared_ptr<memory::Budget> host_budget;
  std::shared_ptr<memory::HostPool> host_pool;
  std::shared_ptr<transfer::Engine> transfers;
  std::shared_ptr<residency::Residency> residency;
  std::shared_ptr<config::Current> settings;
  std::uint64_t ram_bytes;
  Birthplace birthplace{};

  [[nodiscard]] const Policy& policy() const noexcept { return residency->host().policy; }
};

/// A device of a runtime, opened when first used.
class DeviceState {
 public:
  struct Open {
    std::shared_ptr<backend::Device> device;
    std::shared_ptr<backend::Stream> compute;
    std::shared_ptr<memory::DevicePool> pool;
    std::shared_ptr<residency::Venue> venue;
    std::uint64_t free_bytes;  ///< before Hoist took any
  };

  DeviceState(std::shared_ptr<backend::Backend> backend, unsigned index,
              config::DeviceSettings settings, std::shared_ptr<memory::Budget> hardware,
              Commons commons);

  [[nodiscard]] const DeviceInfo& info() const noexcept { return backend_->devices()[index_].info; }
  [[nodiscard]] config::Mode mode() const noexcept {
    return settings_.mode.value_or(config::Mode::normal);
  }
  [[nodiscard]] DeviceProfile profile(std::uint64_t free_bytes) const;
  [[nodiscard]] bool is_enabled() const noexcept { return settings_.enabled.value_or(true); }
  [[nodiscard]] bool belongs_to(const Commons& commons) const noexcept {
    return commons_.transfers == commons.transfers;
  }

  [[nodiscard]] const std::shared_ptr<memory::Budget>& hardware() const noexcept {
    return hardware_;
  }

  [[nodiscard]] memory::HostPool& host_pool() const noexcept { return *commons_.host_pool; }

  const Open& open();
  /// Waits for an `open` that is under way.
  [[nodiscard]] bool is_open();
  /// Opens nothing.
  [[nodiscard]] bool is_lost() const noexcept { return is_open_ && open_->device->is_lost(); }
  /// What a config says of this device.
  [[nodiscard]] config::DeviceSettings settings_in(const config::Settings& settings) const {
    return settings.device(info().backend, index_, info().uuid);
  }
  /// Logs that a budget is cut, if it is more than the device has.
  void warn_if_oversized(std::uint64_t budget) const;
  void warn_if_oversized(const config::DeviceSettings& settings) const;
  /// Keeps a stream for as long as anyone else does, and a little longer. So it is never destroyed
  /// by a function that it runs itself, and `close` knows of it.
  std::shared_ptr<backend::Stream> adopt(std::shared_ptr<backend::Stream> stream);
  /// Refuses new work on every stream, and waits for what they hold.
  void close() noexcept;

 private:
  void refuse_if_closed() const;
  [[nodiscard]] bool has_finished(backend::Stream& unused);
  [[nodiscard]] std::shared_ptr<memory::DevicePool> make_pool(
      const std::shared_ptr<backend::Device>& device, std::uint64_t free_bytes,
      const MemoryChoice& defaults) const;

  std::shared_ptr<backend::Backend> backend_;
  unsigned index_;
  config::DeviceSettings settings_;  // for the keys that no reload changes
  std::shared_ptr<memory::Budget> hardware_;
  Commons commons_;

  std::atomic<bool> is_open_{false};  // after which open_ never changes

  std::mutex mutex_;  // guards all below
  std::optional<Open> open_;
  std::vector<std::shared_ptr<backend::Stream>> streams_;
  std::map<const backend::Stream*, std::uint64_t> last_ticks_;  // of those that nobody else keeps
  bool closed_ = false;
};

}  // namespace hoist::runtime
