#include <algorithm>
#include <system_error>

#include "checkup.hpp"
#include "hoist/error.hpp"
#include "hoist/runtime.hpp"
#include "hoist/text.hpp"

namespace hoist::cli {
namespace {

/// The defaults and what follows from the machine, the files even if absent, variables and --set.
std::vector<ConfigSource> sources_of(const Context& context, const Config& config) {
  std::vector<ConfigSource> sources{{"built-in defaults"}};
  for (const std::filesystem::path& file : Config::files(context.config_file)) {
    std::error_code ignored;
    sources.push_back({printable(file.native()), std::filesystem::exists(file, ignored)});
  }
  for (const Setting& setting : config.show()) {
    const std::string& name = setting.origin.source;
    auto source = std::ranges::find(sources, name, &ConfigSource::name);
    if (source == sources.end()) {
      const bool overrides = name.starts_with("HOIST_") || name == "--set";
      const auto flag = std::ranges::find(sources, "--set", &ConfigSource::name);
      source = sources.insert(overrides ? flag : sources.begin() + 1, {name});
    }
    ++source->settings;
  }
  return sources;
}

DeviceCheck check_device(const Device& device) try {
  return {device.info(), device.memory()};
} catch (const Error& error) {
  return {.info = device.info(), .fault = error.what()};
}

void examine_runtime(const Context& context, const Config& config, Checkup& checkup) {
  checkup.sources = sources_of(context, config);
  const Runtime runtime(config);
  checkup.plugins = runtime.plugins();
  for (const Device& device : runtime.devices()) checkup.devices.push_back(check_device(device));
  checkup.host = runtime.host_memory();
  try {
    checkup.chosen = runtime.best_device().info();
    checkup.reason = runtime.best_device_reason();
  } catch (const Error& error) {
    checkup.reason = error.what();
  }
}

}  // namespace

Checkup examine(const Context& context, const std::filesystem::path& root) {
  Checkup checkup;
  checkup.machine = describe_machine(root);
  std::vector<ConfigProblem>& problems = checkup.config_problems;
  problems = Config::check_environment(context.config_file, context.settings);
  try {
    examine_runtime(context, context.read_config(), checkup);
  } catch (const Error& error) {
    if (std::ranges::all_of(problems, &ConfigProblem::is_warning)) {
      problems.push_back({.origin = {"the config"}, .message = error.what()});
    }
    checkup.config_is_used = false;
    examine_runtime(context, Config(), checkup);
  }
  return checkup;
}

}  // namespace hoist::cli
