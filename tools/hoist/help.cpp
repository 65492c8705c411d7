#include "help.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "table.hpp"

namespace hoist::cli {
namespace {

std::string spelling_of(const Flag& flag) {
  return flag.value.empty() ? flag.name : fmt::format("{} {}", flag.name, flag.value);
}

std::string synopsis_of(const Command& command) {
  std::string words;
  for (const Flag& flag : command.flags) {
    if (flag.required) words += spelling_of(flag) + ' ';
    if (!flag.required && flag.is_argument()) words += fmt::format("[{}] ", flag.name);
  }
  return wrap(fmt::format("Usage: hoist {} ", command.name), words + "[FLAGS]");
}

std::string section_of_flags(const Command& command, std::string_view title, bool arguments) {
  std::size_t width = 0;
  for (const Flag& flag : command.flags) width = std::max(width, spelling_of(flag).size());
  std::string lines;
  for (const Flag& flag : command.flags) {
    if (flag.is_argument() != arguments) continue;
    lines += wrap(fmt::format("  {:{}}  ", spelling_of(flag), width),
                  flag.help + (flag.repeatable ? " (repeatable)" : ""));
  }
  return lines.empty() ? "" : fmt::format("\n{}:\n{}", title, lines);
}

std::string section_of_examples(std::span<const Example> examples) {
  std::string lines = "\nExamples:\n";
  for (const auto& [purpose, line] : examples)
    lines += fmt::format("  # {}\n  {}\n", purpose, line);
  return lines;
}

std::string page_of(const Command& command) {
  std::string page = wrap("", command.summary + '.') + '\n' + synopsis_of(command);
  if (!command.details.empty()) page += '\n' + wrap("", command.details);
  return page + section_of_flags(command, "Arguments", true) +
         section_of_flags(command, "Flags", false) + section_of_examples(command.examples);
}

std::string list_of(std::span<const Command> commands, const std::string& prefix) {
  std::size_t width = 0;
  for (const Command& command : commands) width = std::max(width, command.name.size());
  std::string page = fmt::format("Usage: hoist {}COMMAND [FLAGS]\n\nCommands:\n", prefix);
  for (const Command& command : commands) {
    if (!command.name.starts_with(prefix)) continue;
    page +=
        wrap(fmt::format("  {:{}}  ", command.name.substr(prefix.size()), width), command.summary);
  }
  return page + fmt::format("\n`hoist {}COMMAND --help` gives its flags and examples.\n", prefix);
}

}  // namespace

std::string help_on(std::span<const Command> commands, const std::string& name) {
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command != commands.end()) return page_of(*command);
  if (!name.empty()) return list_of(commands, name + ' ');
  const Example examples[] = {
      {"See what this machine has, and what is wrong with it", "hoist doctor"},
      {"Predict a pass within 2 GiB", "hoist plan model.safetensors --memory 2GiB --compute-ms 40"},
      {"Rehearse it, and see why it is slow",
       "hoist run model.safetensors --compute-ms 40 --report run.html"}};
  return fmt::format(
      "Hoist runs models that are larger than the device.\n\n"
      "{}`hoist --version` prints the version.\n{}\n"
      "Exit status: 0 success, 1 failure while running, 2 bad usage, config or input.\n",
      list_of(commands, ""), section_of_examples(examples));
}

std::string version_line() { return "hoist " HOIST_VERSION "\n"; }

}  // namespace hoist::cli
