#include "flags.hpp"

#include <CLI/CLI.hpp>

#include "refuse.hpp"

namespace gpt2 {

std::optional<Flags> parse_flags(int argc, const char* const* argv) {
  Flags flags;
  std::string folder;
  int tokens = 32;

  CLI::App app("Continues a text with GPT-2, always taking the likeliest token.", "hoist-gpt2");
  const auto optional = [&](const char* name, const char* type, std::optional<std::string>& value,
                            const char* help) {
    const auto store = [&value](const std::string& text) { value = text; };
    app.add_option_function<std::string>(name, store, help)->type_name(type);
  };
  app.add_option("MODEL_FOLDER", folder,
                 "Holds config.json, vocab.json, merges.txt and the weights")
      ->required();
  app.add_option("--prompt", flags.prompt, "The text to continue")->required();
  app.add_option("--tokens", tokens, "How many tokens to add, unless the model ends the text first")
      ->capture_default_str();
  app.add_option("--device", flags.devices,
                 "cpu, sim:0, ...; by default the best that can run it. Several share the layers")
      ->type_name("ID")
      ->allow_extra_args(false);
  optional("--memory", "SIZE", flags.memory, "The budget of each device: 256MiB, 1.5GB, 50%");
  optional("--config", "FILE", flags.config, "Hoist's settings, in TOML");
  app.add_option("--set", flags.settings, "One setting; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  app.add_flag("--json", flags.json, "Print the result as one JSON document");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    refuse("{}; see --help", error.what());
  }
  if (tokens < 1) refuse("--tokens is {}, and must be at least 1", tokens);
  flags.folder = folder;
  flags.tokens = tokens;
  return flags;
}

}  // namespace gpt2
