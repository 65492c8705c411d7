#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "command.hpp"

namespace hoist::cli {

struct Wish {
  enum class Kind : std::uint8_t { run, help, version };

  Kind kind = Kind::run;
  std::string name;  ///< the words that name a command, or the first of them, or none
};

/// Hands each value to its flag. Throws ErrorCode::invalid_argument.
Wish parse_command_line(std::span<const Command> commands, int argc, const char* const* argv);

}  // namespace hoist::cli
