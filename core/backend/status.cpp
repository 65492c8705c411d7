#include "backend/status.hpp"

#include <cstring>

#include "base/fail.hpp"
#include "hoist/text.hpp"

namespace hoist::backend {
namespace {

ErrorCode code_of(hoist_status status) {
  switch (status) {
    case HOIST_INVALID_ARGUMENT: return ErrorCode::invalid_argument;
    case HOIST_OUT_OF_MEMORY: return ErrorCode::out_of_memory;
    case HOIST_UNSUPPORTED: return ErrorCode::unsupported;
    case HOIST_UNAVAILABLE: return ErrorCode::not_found;
    case HOIST_DEVICE_LOST: return ErrorCode::device_lost;
    default: return ErrorCode::failed;
  }
}

}  // namespace

std::string text_of(const hoist_message& message) {
  const std::string_view text(message.text, strnlen(message.text, sizeof message.text));
  return text.empty() ? "the plugin gave no reason" : printable(text);
}

void throw_status(hoist_status status, std::string_view subject, std::string_view action,
                  const hoist_message& message) {
  fail(code_of(status), "{}: cannot {}: {}", subject, action, text_of(message));
}

}  // namespace hoist::backend
