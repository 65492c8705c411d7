#include <csignal>
#include <exception>
#include <new>
#include <string>

#include "arguments.hpp"
#include "console.hpp"
#include "hoist/error.hpp"

namespace hoist::cli {
namespace {

constexpr int status_failed = 1;
constexpr int status_bad_input = 2;

std::string execute(const Arguments& arguments) {
  if (arguments.command == nullptr) return arguments.help;
  Config config = Config::from_environment(arguments.config);
  for (const std::string& assignment : arguments.settings) config.set(assignment);
  return arguments.command(arguments, config);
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
    write_output(execute(parse_arguments(argc, argv)));
    return 0;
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
