// The only file that includes CLI11, which is slow to compile.
#include "parser.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <map>

#include "hoist/error.hpp"

namespace hoist::cli {
namespace {

void declare(CLI::App& app, const Flag& flag) {
  if (flag.is_switch()) {
    app.add_flag_callback(flag.name, [&flag] { flag.take(""); });
    return;
  }
  const auto take_all = [&app, &flag](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) {
        // CLI11 takes whatever follows, so "--report --json" would write a file of that name.
        if (!flag.is_argument() && value.starts_with("--") &&
            app.get_option_no_throw(value) != nullptr) {
          throw Error(ErrorCode::invalid_argument,
                      fmt::format("its {} is missing before {}", flag.value, value));
        }
        flag.take(value);
      }
    } catch (const Error& error) {
      throw Error(ErrorCode::invalid_argument, fmt::format("{}: {}", flag.name, error.what()));
    }
    return true;
  };
  app.add_option(flag.name, take_all, "")
      ->type_name(flag.value)
      ->take_all()
      ->required(flag.required);
}

void declare(CLI::App& root, std::span<const Command> commands) {
  std::map<std::string, CLI::App*> groups;
  for (const Command& command : commands) {
    CLI::App* parent = &root;
    const std::size_t space = command.name.find(' ');
    if (space != std::string::npos) {
      const std::string first = command.name.substr(0, space);
      if (!groups.contains(first)) groups[first] = root.add_subcommand(first);
      parent = groups[first];
    }
    CLI::App& app = *parent->add_subcommand(command.name.substr(space + 1));
    for (const Flag& flag : command.flags) declare(app, flag);
  }
}

std::string name_given(const CLI::App& app) {
  const auto chosen = app.get_subcommands();
  if (chosen.empty()) return "";
  const std::string rest = name_given(*chosen[0]);
  return chosen[0]->get_name() + (rest.empty() ? "" : " ") + rest;
}

[[noreturn]] void refuse_usage(const CLI::App& root, std::string_view why) {
  const std::string name = name_given(root);
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{}; see `hoist {}{}--help`", why, name, name.empty() ? "" : " "));
}

void require_command(const CLI::App& root) {
  const CLI::App* last = &root;
  while (!last->get_subcommands().empty()) last = last->get_subcommands()[0];
  const auto choices = last->get_subcommands({});
  if (choices.empty()) return;
  std::string list;
  for (const CLI::App* choice : choices) {
    if (!list.empty()) list += choice == choices.back() ? " or " : ", ";
    list += choice->get_name();
  }
  refuse_usage(root, "name a command: " + list);
}

}  // namespace

Wish parse_command_line(std::span<const Command> commands, int argc, const char* const* argv) {
  CLI::App root;
  root.set_version_flag("--version", std::string());
  root.require_subcommand(0, 1);
  declare(root, commands);
  try {
    root.parse(argc, argv);
  } catch (const CLI::CallForVersion&) {
    return {Wish::Kind::version, ""};
  } catch (const CLI::CallForHelp&) {
    return {Wish::Kind::help, name_given(root)};
  } catch (const CLI::ExtrasError&) {
    // CLI11 lists them backwards, and the first is the one that went wrong.
    refuse_usage(root, fmt::format("\"{}\" is not expected here", root.remaining(true).at(0)));
  } catch (const CLI::ParseError& error) {
    refuse_usage(root, error.what());
  }
  require_command(root);
  return {Wish::Kind::run, name_given(root)};
}

}  // namespace hoist::cli
