// A vendor's library, opened at run time so that a plugin loads on a machine without it.
#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>
#include <vector>

#include "hoist/plugin.h"
#include "hoist/plugin/error.hpp"

namespace hoist::plugin {

/// Cheap to copy. The library keeps its symbols to itself and is never unloaded, because drivers
/// leave threads and exit handlers behind. Link with ${CMAKE_DL_LIBS}.
class Library {
 public:
  /// Takes the first of `names` that the process has loaded already, so that it shares a runtime
  /// with the application, or else the first that opens. Throws HOIST_UNAVAILABLE with the
  /// loader's words for each.
  explicit Library(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (open(name, RTLD_NOLOAD)) return;
    }
    std::string reasons;
    for (const std::string& name : names) {
      if (open(name, 0)) return;
      reasons += (reasons.empty() ? "" : "; ") + loader_error(name + ": cannot be opened");
    }
    throw Error(HOIST_UNAVAILABLE, reasons);
  }

  /// The name under which it was opened.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  /// Equal for two objects exactly when they stand for one loaded library.
  [[nodiscard]] const void* identity() const noexcept { return handle_; }

  /// Null if the symbol is missing.
  template <class Pointer>
  [[nodiscard]] Pointer find(const char* symbol) const noexcept {
    return reinterpret_cast<Pointer>(dlsym(handle_, symbol));
  }

  /// Throws HOIST_UNAVAILABLE if the symbol is missing.
  template <class Pointer>
  [[nodiscard]] Pointer require(const char* symbol) const {
    if (const auto found = find<Pointer>(symbol)) return found;
    throw Error(HOIST_UNAVAILABLE, loader_error(name_ + ": undefined symbol: " + symbol));
  }

 private:
  bool open(const std::string& name, int flags) {
    // To the loader, an empty name means the program itself.
    if (name.empty()) return false;
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | flags);
    if (handle_ != nullptr) name_ = name;
    return handle_ != nullptr;
  }

  static std::string loader_error(std::string fallback) {
    const char* words = dlerror();
    return words != nullptr ? words : std::move(fallback);
  }

  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace hoist::plugin
