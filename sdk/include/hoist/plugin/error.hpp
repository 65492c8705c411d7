// Exceptions inside a plugin, status codes at its edge.
#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "hoist/plugin.h"

namespace hoist::plugin {

class Error : public std::runtime_error {
 public:
  Error(hoist_status status, const std::string& text) : std::runtime_error(text), status_(status) {}
  [[nodiscard]] hoist_status status() const noexcept { return status_; }

 private:
  hoist_status status_;
};

/// Fills a text field of the ABI, cutting what does not fit.
inline void set_text(std::span<char> field, std::string_view text) noexcept {
  const std::size_t length = std::min(text.size(), field.size() - 1);
  std::copy_n(text.begin(), length, field.data());
  field[length] = '\0';
}

/// Runs the body of a hook, turning what it throws into a status and a message.
template <class Body>
hoist_status guard(hoist_message* message, const Body& body) noexcept {
  try {
    body();
    return HOIST_OK;
  } catch (const Error& error) {
    set_text(message->text, error.what());
    return error.status();
  } catch (const std::bad_alloc&) {
    set_text(message->text, "out of host memory");
    return HOIST_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    set_text(message->text, error.what());
  } catch (...) {
    set_text(message->text, "unknown exception");
  }
  return HOIST_FAILED;
}

}  // namespace hoist::plugin
