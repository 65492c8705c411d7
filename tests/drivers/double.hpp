// A test's hold on a driver double.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "drivers/engine/control.h"

namespace hoist::drivers {

/// Gives the test a double in its default state. When it goes, the test fails on any violation
/// that was not taken and on any leak, so it must outlive whatever uses the driver.
class Double {
 public:
  explicit Double(std::string path, const std::string& settings = "")
      : path_(std::move(path)), library_(dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw std::runtime_error(dlerror());
    function<decltype(double_reset)>("double_reset")();
    set(settings);
  }
  Double(const Double&) = delete;
  Double& operator=(const Double&) = delete;
  ~Double() {
    EXPECT_EQ(take_violations(), "");
    EXPECT_EQ(live_objects(), "");
    function<decltype(double_reset)>("double_reset")();
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  /// engine/control.h lists the settings.
  void set(const std::string& settings) const {
    if (const char* error = function<decltype(double_set)>("double_set")(settings.c_str())) {
      throw std::invalid_argument(error);
    }
  }
  [[nodiscard]] std::string take_violations() const {
    return function<decltype(double_take_violations)>("double_take_violations")();
  }
  [[nodiscard]] std::string live_objects() const {
    return function<decltype(double_live_objects)>("double_live_objects")();
  }
  [[nodiscard]] std::uint64_t count(const char* call_or_kind) const {
    return function<decltype(double_count)>("double_count")(call_or_kind);
  }

  /// Any function that the double exports, or null.
  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library_, name));
  }

 private:
  std::string path_;
  void* library_;
};

}  // namespace hoist::drivers
