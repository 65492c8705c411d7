// A command has a file of its own, with its flags, its help, and its result as text and as JSON.
#pragma once

#include <vector>

#include "command.hpp"

namespace hoist::cli {

Command completion_command();
Command config_check_command();
Command config_keys_command();
Command config_schema_command();
Command config_show_command();
Command conform_command();
Command convert_command();
Command devices_command();
Command doctor_command();
Command inspect_command();
Command plan_command();
Command policy_attention_command();
Command policy_dtypes_command();
Command policy_execution_command();
Command policy_memory_command();
Command policy_placement_command();
Command route_command();
Command run_command();

/// In the order of the help, each with the flags of `context` behind its own.
std::vector<Command> all_commands(Context& context);

}  // namespace hoist::cli
