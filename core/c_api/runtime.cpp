// The runtime, and what it knows: its plugins and its policy.
#include <functional>
#include <string>
#include <utility>

#include "c_api/handles.hpp"

using namespace hoist;
using namespace hoist::c_api;

namespace {

static_assert(static_cast<int>(LogLevel::debug) == HOISTRT_LOG_DEBUG &&
              static_cast<int>(LogLevel::error) == HOISTRT_LOG_ERROR);
static_assert(static_cast<int>(PluginStatus::loaded) == HOISTRT_PLUGIN_LOADED &&
              static_cast<int>(PluginStatus::rejected) == HOISTRT_PLUGIN_REJECTED);

Config config_of(const hoistrt_runtime_options& options) {
  std::optional<std::filesystem::path> file;
  if (options.config_file != nullptr) file = options.config_file;
  if (file && file->empty()) {
    fail(ErrorCode::invalid_argument, "options: config_file is empty; leave it null for none");
  }
  Config config;
  if ((options.flags & HOISTRT_RUNTIME_ISOLATED) == 0) {
    config = Config::from_environment(file);
  } else if (file) {
    config.read_file(*file);
  }
  if (options.config_text != nullptr) config.read_text(options.config_text);
  return config;
}

LogSink sink_of(const hoistrt_runtime_options& options) {
  if (options.log == nullptr) return {};
  return [log = options.log, context = options.log_context](LogLevel level, std::string_view text) {
    log(context, static_cast<std::uint32_t>(level), std::string(text).c_str());
  };
}

ModelProfile profile_of(const hoistrt_policy_question& question) {
  refuse_unknown_flags(question.flags, 0);
  ModelProfile model{.parameters = question.parameters};
  if (question.role != nullptr) model.role = parse_role(question.role);
  if (question.requested != nullptr) model.requested = parse_dtype(question.requested);
  return model;
}

hoistrt_policy_answer answer_of(const DTypeChoice& dtypes, const PlacementChoice& placement) {
  hoistrt_policy_answer answer{};
  answer.flags = flag_if(placement.runs_on == Side::host, HOISTRT_POLICY_RUNS_ON_HOST) |
                 flag_if(dtypes.fp8_compute, HOISTRT_POLICY_FP8_COMPUTE) |
                 flag_if(dtypes.tf32, HOISTRT_POLICY_TF32);
  answer.weight_dtype = c_name_of(dtypes.weight_dtype);
  answer.compute_dtype = c_name_of(dtypes.compute_dtype);
  std::string lines;
  for (const Reasons* reasons : {&dtypes.reasons, &placement.reasons}) {
    for (const std::string& reason : *reasons) lines.append(reason).push_back('\n');
  }
  write_message(answer.reasons, lines);
  return answer;
}

}  // namespace

uint32_t hoistrt_version() { return HOISTRT_ABI_MAJOR << 16 | HOISTRT_ABI_MINOR; }

hoistrt_status hoistrt_runtime_create(const hoistrt_runtime_options* options,
                                      hoistrt_runtime** runtime, hoistrt_message* message) {
  return make(runtime, message, [&] {
    const hoistrt_runtime_options known = read_options(options);
    refuse_unknown_flags(known.flags, HOISTRT_RUNTIME_ISOLATED);
    Runtime made(config_of(known), sink_of(known));
    if (known.on_destroyed != nullptr) {
      made.on_destroyed(std::bind_front(known.on_destroyed, known.on_destroyed_context));
    }
    return hoistrt_runtime(std::move(made));
  });
}

void hoistrt_runtime_destroy(hoistrt_runtime* runtime) { delete runtime; }

hoistrt_status hoistrt_plugin_add(const hoistrt_runtime* runtime, const char* path,
                                  hoistrt_message* message) {
  return guard(message,
               [&] { need(runtime, "runtime").runtime.add_plugin(need_text(path, "path")); });
}

hoistrt_status hoistrt_plugin_at(const hoistrt_runtime* runtime, uint32_t index,
                                 hoistrt_plugin_info* info, hoistrt_message* message) {
  return fill(info, message, [&] {
    const std::vector<PluginInfo> plugins = need(runtime, "runtime").runtime.plugins();
    const PluginInfo& plugin = element_at(plugins, index, "plugin");
    return hoistrt_plugin_info{.struct_size = sizeof *info,
                               .status = static_cast<std::uint32_t>(plugin.status),
                               .name = runtime->lend(plugin.name),
                               .path = runtime->lend(plugin.path),
                               .reason = runtime->lend(plugin.reason)};
  });
}

hoistrt_status hoistrt_policy_ask(const hoistrt_runtime* runtime, const hoistrt_device* device,
                                  const hoistrt_policy_question* question,
                                  hoistrt_policy_answer* answer, hoistrt_message* message) {
  return fill(answer, message, [&] {
    const Runtime& asked = need(runtime, "runtime").runtime;
    const DeviceProfile profile = need(device, "device").device.profile();
    ModelProfile model = profile_of(read_sized(question, "question"));
    const Policy policy = asked.policy();
    const DTypeChoice dtypes = policy.dtypes(profile, model);
    model.bytes = bytes_of(dtypes.weight_dtype, {model.parameters});
    return answer_of(dtypes, policy.placement(profile, model, asked.host_memory().free_bytes));
  });
}
