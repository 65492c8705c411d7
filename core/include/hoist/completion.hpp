#pragma once

#include <exception>
#include <memory>
#include <utility>

#include "hoist/export.hpp"

namespace hoist {

namespace schedule {
class Pledge;
}

/// The right to end an operation from Runtime::defer. Copies share it, any thread may use it, and
/// the first call counts. If the last copy is destroyed before any, the operation fails.
class HOIST_API Completion {
 public:
  /// With an error, the operation fails. Destructors of other operations' captures may run here.
  void operator()(const std::exception_ptr& error = nullptr) const;

 private:
  friend struct Access;
  explicit Completion(std::shared_ptr<schedule::Pledge> pledge) noexcept
      : pledge_(std::move(pledge)) {}
  std::shared_ptr<schedule::Pledge> pledge_;
};

}  // namespace hoist
