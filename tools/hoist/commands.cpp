#include "commands.hpp"

#include "context.hpp"
#include "flags.hpp"

namespace hoist::cli {

std::vector<Command> all_commands(Context& context) {
  std::vector<Command> commands;
  commands.push_back(devices_command());
  commands.push_back(doctor_command());
  commands.push_back(inspect_command());
  commands.push_back(plan_command());
  commands.push_back(run_command());
  commands.push_back(route_command());
  commands.push_back(convert_command());
  commands.push_back(config_check_command());
  commands.push_back(config_show_command());
  commands.push_back(config_keys_command());
  commands.push_back(config_schema_command());
  commands.push_back(policy_dtypes_command());
  commands.push_back(policy_placement_command());
  commands.push_back(policy_attention_command());
  commands.push_back(policy_execution_command());
  commands.push_back(policy_memory_command());
  commands.push_back(conform_command());
  commands.push_back(completion_command());
  for (Command& command : commands) command.flags = command.flags + context.flags();
  return commands;
}

}  // namespace hoist::cli
