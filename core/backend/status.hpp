#pragma once

#include <string>
#include <string_view>

#include "hoist/plugin.h"

namespace hoist::backend {

/// A plugin's message, safe to show even if the plugin left it unterminated.
std::string text_of(const hoist_message& message);

/// Throws the Error for a hook that failed: "cuda:0: cannot copy: the plugin's message".
[[noreturn]] void throw_status(hoist_status status, std::string_view subject,
                               std::string_view action, const hoist_message& message);

/// Calls a hook whose last parameter is a message, and throws if it fails.
template <class Hook, class... Args>
void checked(std::string_view subject, std::string_view action, Hook hook, Args... args) {
  hoist_message message;
  message.text[0] = '\0';
  const hoist_status status = hook(args..., &message);
  if (status != HOIST_OK) throw_status(status, subject, action, message);
}

}  // namespace hoist::backend
