#pragma once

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
  void replace(std::shared_ptr<const Settings> settings) {
    const std::lock_guard lock(mutex_);
    settings_.swap(settings);
  }

 private:
  mutable std::mutex mutex_;  // guards settings_; no other is taken under it
  std::shared_ptr<const Settings> settings_;
};

}  // namespace hoist::config
