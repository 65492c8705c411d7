#include <algorithm>
#include <csignal>
#include <exception>
#include <new>
#include <string>
#include <vector>

#include "commands.hpp"
#include "completion/answer.hpp"
#include "console.hpp"
#include "context.hpp"
#include "help.hpp"
#include "hoist/error.hpp"
#include "interruption.hpp"
#include "parser.hpp"

namespace hoist::cli {
namespace {

Output execute(int argc, const char* const* argv) {
  Context context;
  const std::vector<Command> commands = all_commands(context);
  if (argc > 1 && argv[1] == completion_request) {
    return complete(commands, std::vector<std::string>(argv + 2, argv + argc));
  }
  const Wish wish = parse_command_line(commands, argc, argv);
  if (wish.kind == Wish::Kind::version) return version_line();
  if (wish.kind == Wish::Kind::help) return help_on(commands, wish.name);
  const Command& command = *std::ranges::find(commands, wish.name, &Command::name);
  if (command.needs_config) context.config = context.read_config();
  return command.run(context);
}

/// The library speaks of a budget; on the command line that has a flag.
std::string in_terms_of_flags(std::string message) {
  constexpr std::string_view advice = "raise the budget";
  const std::size_t at = message.rfind(advice);
  if (at != std::string::npos) message.replace(at, advice.size(), "raise --memory");
  return message;
}

int exit_status(int argc, const char* const* argv) {
  try {
    const Interruption interruption;
    const Output output = execute(argc, argv);
    write_output(output.text);
    return output.status;
  } catch (const ConfigError& error) {
    for (const ConfigProblem& problem : error.problems()) write_error(to_string(problem));
    return status_bad_input;
  } catch (const Error& error) {
    const bool is_budget = error.code() == ErrorCode::budget_too_small;
    write_error(is_budget ? in_terms_of_flags(error.what()) : error.what());
    return error.is_bad_input() ? status_bad_input : status_failed;
  } catch (const std::bad_alloc&) {
    write_error("the host is out of memory");
  } catch (const std::exception& error) {
    write_error(error.what());
  }
  return status_failed;
}

}  // namespace
}  // namespace hoist::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  return hoist::cli::exit_status(argc, argv);
}
