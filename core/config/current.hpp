#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "config/settings.hpp"

namespace hoist::config {

/// The settings in force in a runtime. A reload replaces them whole, so a reader sees old or new.
class Current {
 public:
  explicit Current(std::shared_ptr<const Settings> settings) : settings_(std::move(settings)) {}

  [[nodiscard]] std::shared_ptr<const Settings> get() const {
    const std::lock_guard lock(mutex_);
    return settings_;
  }
  /// The same for a device that takes its budget from them, which a reload must not overlook.
  [[nodiscard]] std::shared_ptr<const Settings> get_to_open() {
    const std::lock_guard lock(mutex_);
    ++openings_;
    return settings_;
  }
  [[nodiscard]] std::uint64_t openings() const {
    const std::lock_guard lock(mutex_);
    return openings_;
  }
  /// False if there have been more `openings` than these.
  [[nodiscard]] bool replace(std::shared_ptr<const Settings> settings, std::uint64_t openings) {
    const std::lock_guard lock(mutex_);
    if (openings != openings_) return false;
    settings_.swap(settings);
    return true;
  }

 private:
  mutable std::mutex mutex_;  // guards all below; no other is taken under it
  std::uint64_t openings_ = 0;
  std::shared_ptr<const Settings> settings_;
};

}  // namespace hoist::config
