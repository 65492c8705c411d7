#pragma once

#include <span>
#include <string>

#include "command.hpp"

namespace hoist::cli {

/// Of the command with that name; or else a list of those whose names begin with it.
std::string help_on(std::span<const Command> commands, const std::string& name);

std::string version_line();

}  // namespace hoist::cli
