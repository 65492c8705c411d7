#include <memory>
#include <string>

#include "commands.hpp"
#include "completion/scripts.hpp"
#include "context.hpp"
#include "flags.hpp"
#include "json.hpp"

namespace hoist::cli {
namespace {

std::string script_for(const std::string& shell) {
  if (shell == "bash") return bash_script;
  if (shell == "zsh") return zsh_script;
  if (shell == "fish") return fish_script;
  refuse(fmt::format("\"{}\" is not one of bash, zsh and fish", shell));
}

}  // namespace

Command completion_command() {
  const auto script = std::make_shared<std::string>();
  return {.name = "completion",
          .summary = "Print the script with which a shell completes this command",
          .details =
              "An installation puts these where the shells look. They complete commands, flags, "
              "devices and the keys of --set.",
          .examples = {{"In ~/.bashrc", "source <(hoist completion bash)"},
                       {"In ~/.zshrc, after compinit", "source <(hoist completion zsh)"},
                       {"In ~/.config/fish/config.fish", "hoist completion fish | source"}},
          .flags = {{.name = "SHELL",
                     .help = "bash, zsh or fish",
                     .take = store_parsed(*script, script_for),
                     .required = true,
                     .choices = {"bash", "zsh", "fish"}}},
          .needs_config = false,
          .run = [script](const Context& context) {
            return context.json ? Json{{"script", *script}}.document() : *script;
          }};
}

}  // namespace hoist::cli
