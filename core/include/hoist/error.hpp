#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "hoist/export.hpp"

namespace hoist {

enum class ErrorCode : std::uint8_t {
  invalid_argument,  ///< a call or a flag makes no sense
  not_found,         ///< no such file, device, group or tensor
  bad_config,
  bad_file,          ///< a checkpoint is malformed or unreadable when opened
  budget_too_small,  ///< the request can never be met within the budget
  unsupported,       ///< the device cannot do that
  out_of_memory,     ///< the budget or the driver has no room now
  io,                ///< a read failed after the file was opened
  device_lost,
  cancelled,
  failed,  ///< anything else that a plugin or the application's own function reported
};

/// What every function of Hoist throws. The message names the cause and is fit to show to a user.
class HOIST_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }
  /// Whether the request was at fault, as opposed to something failing while it ran.
  [[nodiscard]] bool is_bad_input() const noexcept { return code_ <= ErrorCode::unsupported; }

 private:
  ErrorCode code_;
};

}  // namespace hoist
