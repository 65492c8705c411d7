#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "c_api/boundary.hpp"

namespace hoist::c_api {

/// Owns a hoistrt_function. Make it before anything can fail, so that a refusal releases it too.
class HostFunction {
 public:
  explicit HostFunction(const hoistrt_function* given) noexcept
      : function_(given != nullptr ? *given : hoistrt_function{}) {}
  HostFunction(HostFunction&& other) noexcept : function_(std::exchange(other.function_, {})) {}
  HostFunction& operator=(HostFunction&&) = delete;
  ~HostFunction() {
    if (function_.release != nullptr) function_.release(function_.context);
  }

  /// Passes the ownership on to a C++ function, which throws what the host's reports.
  [[nodiscard]] std::function<void()> hand_over() {
    if (function_.call == nullptr) refuse_null("the function, or its call,");
    return [owner = std::make_shared<HostFunction>(std::move(*this))] { owner->call(); };
  }

 private:
  void call() const {
    hoistrt_message message;
    message.text[0] = '\0';
    const hoistrt_status status = function_.call(function_.context, &message);
    if (status == HOISTRT_OK) return;
    const std::string text(message.text, ::strnlen(message.text, sizeof message.text));
    if (!text.empty()) throw Error(code_of(status), text);
    fail(code_of(status), "a function of the host's returned the status {}", status);
  }

  hoistrt_function function_;
};

}  // namespace hoist::c_api
