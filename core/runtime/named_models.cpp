// The models that the config names.
#include <fmt/format.h>

#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

ModelOptions overridden(ModelOptions options, const config::ModelSettings& settings) {
  options.role = settings.role.value_or(options.role);
  options.priority = settings.priority.value_or(options.priority);
  if (settings.dtype) {
    options.auto_dtype = settings.dtype->is_auto;
    options.dtype = settings.dtype->dtype;
  }
  if (!settings.tolerates.empty()) options.tolerates = settings.tolerates;
  options.patches.reserve(options.patches.size() + settings.patches.size());
  for (const config::PatchSettings& patch : settings.patches) {
    options.patches.push_back({Adapter::open(patch.file), patch.strength});
  }
  return options;
}

const auto& entry_named(std::string_view name, const Runtime& runtime,
                        const config::Settings& settings) {
  const auto found = settings.models.find(lower_case(trim(name)));
  if (found != settings.models.end()) return *found;
  const std::vector<std::string> names = runtime.model_names();
  fail(ErrorCode::not_found, "the config has no model {}; {}", quote(name),
       names.empty() ? "add a table [models.NAME] with its file"
                     : printable(fmt::format("it has {}", fmt::join(names, ", "))));
}

}  // namespace

std::vector<std::string> Runtime::model_names() const {
  const Config now = config();
  std::vector<std::string> names;
  names.reserve(Access::settings(now)->models.size());
  for (const auto& [name, model] : Access::settings(now)->models) names.push_back(name);
  return names;
}

NamedModel Runtime::named(std::string_view name, const ModelOptions& options) const {
  const Config now = config();
  const auto& [key, settings] = entry_named(name, *this, *Access::settings(now));
  try {
    if (settings.file.empty()) fail(ErrorCode::bad_config, "it has no file");
    NamedModel model{Checkpoint::open(settings.file), std::nullopt, overridden(options, settings)};
    model.options.name = key;
    if (!settings.devices.empty()) model.device = device(settings.devices.front());
    if (model.device && model.device->is_lost() && settings.devices.size() == 1) {
      parts_->commons.log(LogLevel::warning, "models.{}: {} is lost, so it goes to another device",
                          printable(key), model.device->info().id);
      model.device.reset();
    }
    if (settings.memory) {
      const Device chosen = model.device ? *model.device : device_for(model.options.role);
      model.options.memory = settings.memory->of(chosen.info().total_bytes);
    }
    return model;
  } catch (const Error& error) {
    fail(error.code(), "models.{}: {}", printable(key), error.what());
  }
}

Model Runtime::load(std::string_view name, const ModelOptions& options) const {
  const Config now = config();
  const auto& [key, settings] = entry_named(name, *this, *Access::settings(now));
  if (settings.devices.size() > 1) {
    fail(ErrorCode::invalid_argument, "models.{} is split over {} devices; load it with load_split",
         printable(key), settings.devices.size());
  }
  const NamedModel model = named(name, options);
  return model.device ? load(model.checkpoint, *model.device, model.options)
                      : load(model.checkpoint, model.options);
}

}  // namespace hoist
