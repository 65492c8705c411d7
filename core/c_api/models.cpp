// Models and their patches.
#include <span>
#include <utility>

#include "base/text.hpp"
#include "c_api/handles.hpp"

using namespace hoist;
using namespace hoist::c_api;

namespace {

std::vector<const char*> pointers_to(std::span<const std::string> texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

std::vector<Patch> patches_of(const hoistrt_patch* first, std::uint64_t count) {
  std::vector<Patch> patches;
  for (const hoistrt_patch& patch : read_sized_array(first, count, "patches")) {
    patches.push_back({need(patch.adapter, "a patch's adapter").adapter, patch.strength});
  }
  return patches;
}

Group group_of(const hoistrt_group& given) {
  refuse_unknown_flags(given.flags, 0);
  Group group{std::string(need_text(given.name, "a group's name")), {}};
  for (const char* tensor : need_array(given.tensors, given.tensor_count, "a group's tensors")) {
    group.tensors.emplace_back(need_text(tensor, "the name of a group's tensor"));
  }
  return group;
}

ModelOptions model_options_of(const hoistrt_model_options& given) {
  refuse_unknown_flags(given.flags, HOISTRT_MODEL_STAYS | HOISTRT_MODEL_FULL);
  ModelOptions options{.priority = priority_of(given.priority),
                       .stays = (given.flags & HOISTRT_MODEL_STAYS) != 0,
                       .full = (given.flags & HOISTRT_MODEL_FULL) != 0,
                       .patches = patches_of(given.patches, given.patch_count)};
  if (given.name != nullptr) options.name = given.name;
  if (given.role != nullptr) options.role = parse_role(given.role);
  if (given.dtype != nullptr) {
    options.auto_dtype = lower_case(given.dtype) == "auto";
    if (!options.auto_dtype) options.dtype = parse_dtype(given.dtype);
  }
  if (given.memory > 0) options.memory = given.memory;
  for (const hoistrt_group& group : read_sized_array(given.groups, given.group_count, "groups")) {
    options.groups.push_back(group_of(group));
  }
  return options;
}

Model load_model(const Runtime& runtime, const hoistrt_model_options& given) {
  const ModelOptions options = model_options_of(given);
  if (given.path != nullptr) {
    const Checkpoint checkpoint = Checkpoint::open(given.path);
    return given.device != nullptr ? runtime.load(checkpoint, given.device->device, options)
                                   : runtime.load(checkpoint, options);
  }
  const std::string_view name = need_text(given.name, "options: the path, and also the name,");
  if (given.device != nullptr) {
    const NamedModel named = runtime.named(name, options);
    if (!named.device) return runtime.load(named.checkpoint, given.device->device, named.options);
  }
  return runtime.load(name, options);
}

}  // namespace

hoistrt_model::hoistrt_model(Model loaded)
    : model(std::move(loaded)),
      where(dlpack_device_of(model.device())),
      groups(pointers_to(model.groups())),
      unmatched_keys(pointers_to(model.unmatched_keys())) {
  for (const std::string& group : model.groups()) {
    if (group.find('\0') == std::string::npos) continue;
    fail(ErrorCode::unsupported, "group {} has a NUL in its name, so C cannot lease it",
         quote(group));
  }
}

hoistrt_status hoistrt_adapter_open(const char* path, hoistrt_adapter** adapter,
                                    hoistrt_message* message) {
  return make(adapter, message,
              [&] { return hoistrt_adapter{Adapter::open(need_text(path, "path"))}; });
}

void hoistrt_adapter_destroy(hoistrt_adapter* adapter) { delete adapter; }

hoistrt_status hoistrt_model_load(const hoistrt_runtime* runtime,
                                  const hoistrt_model_options* options, hoistrt_model** model,
                                  hoistrt_message* message) {
  return make(model, message, [&] {
    const Runtime& owner = need(runtime, "runtime").runtime;
    return hoistrt_model(load_model(owner, read_options(options)));
  });
}

hoistrt_status hoistrt_model_patch(const hoistrt_model* model, const hoistrt_patch* patches,
                                   uint64_t patch_count, hoistrt_model** clone,
                                   hoistrt_message* message) {
  return make(clone, message, [&] {
    return hoistrt_model(need(model, "model").model.with_patches(patches_of(patches, patch_count)));
  });
}

void hoistrt_model_destroy(hoistrt_model* model) { delete model; }

hoistrt_status hoistrt_model_describe(const hoistrt_model* model, hoistrt_model_info* info,
                                      hoistrt_message* message) {
  return fill(info, message, [&] {
    const ModelChoice& choice = need(model, "model").model.choice();
    const ModelStats stats = model->model.stats();
    return hoistrt_model_info{.struct_size = sizeof *info,
                              .flags = 0,
                              .device = model->model.device().info().id.c_str(),
                              .dtype = choice.dtype ? c_name_of(*choice.dtype) : "",
                              .groups = model->groups.data(),
                              .group_count = model->groups.size(),
                              .unmatched_keys = model->unmatched_keys.data(),
                              .unmatched_key_count = model->unmatched_keys.size(),
                              .model_bytes = stats.model_bytes,
                              .resident_bytes = stats.resident_bytes,
                              .reserved_bytes = stats.reserved_bytes,
                              .bytes_moved = stats.bytes_moved};
  });
}

hoistrt_status hoistrt_model_unload(const hoistrt_model* model, hoistrt_message* message) {
  return guard(message, [&] { need(model, "model").model.unload(); });
}
