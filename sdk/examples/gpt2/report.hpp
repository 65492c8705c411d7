#pragma once

#include <hoist/device_info.hpp>
#include <hoist/plan.hpp>

#include <span>
#include <string>

#include "folder.hpp"

namespace gpt2 {

struct Report {
  std::string prompt;
  std::span<const Token> prompt_tokens;
  std::string continuation;  ///< bytes; what is not UTF-8 is printed as U+FFFD
  std::span<const Token> new_tokens;
  hoist::Seconds elapsed;  ///< loading the weights included
  hoist::DeviceInfo device;
  hoist::Plan plan;
  std::uint64_t peak_bytes;
};

/// The text on standard output, and the figures on standard error.
void print_text(const Report& report);
void print_json(const Report& report);

}  // namespace gpt2
