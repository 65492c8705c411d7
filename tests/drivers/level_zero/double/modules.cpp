// Modules and kernels. Names and signatures come from the SPIR-V; host functions do the work.
#include <cstring>
#include <span>

#include "level_zero/double/objects.hpp"

using namespace hoist::drivers;

namespace {

using Signatures = std::map<std::string, std::vector<Parameter>>;

/// Empty unless the words are a module with kernels.
Signatures read_spirv(std::span<const std::uint32_t> words) {
  enum : std::uint8_t {
    entry_point = 15,
    type_int = 21,
    type_float = 22,
    type_pointer = 32,
    function = 54,
    function_parameter = 55
  };
  constexpr std::uint32_t workgroup_storage = 4;
  if (words.size() < 5 || words[0] != 0x07230203 || words[1] != 0x00010000) return {};
  Signatures kernels;
  std::map<std::uint32_t, std::string> names;
  std::map<std::uint32_t, Parameter> types;
  std::vector<Parameter>* open = nullptr;
  for (words = words.subspan(5); !words.empty(); words = words.subspan(words[0] >> 16)) {
    const std::uint32_t length = words[0] >> 16;
    if (length == 0 || length > words.size()) return {};
    switch (words[0] & 0xffff) {
      case entry_point: names[words[2]] = reinterpret_cast<const char*>(&words[3]); break;
      case type_int:
      case type_float: types[words[1]] = {words[2] / 8, false}; break;
      case type_pointer: types[words[1]] = {8, words[2] == workgroup_storage}; break;
      case function: open = names.contains(words[2]) ? &kernels[names[words[2]]] : nullptr; break;
      case function_parameter:
        if (open != nullptr) open->push_back(types[words[1]]);
        break;
      default: break;
    }
  }
  return kernels;
}

/// For the tests' local_memory.cl: stores how large its local parameter is.
std::function<void()> bind_local_bytes(Launch& launch) {
  const auto bytes = launch.value<std::uint64_t>(1);
  return [bytes, out = launch.buffer(0, 8, 8, true)] { std::memcpy(out, &bytes, 8); };
}

const Kernel* host_kernel(const std::string& name) {
  define_kernel("local_bytes", {{8, 8}, bind_local_bytes});
  return find_kernel(name);
}

}  // namespace

ze_result_t zeModuleCreate(ze_context_handle_t context, ze_device_handle_t device,
                           const ze_module_desc_t* description, ze_module_handle_t* module,
                           ze_module_build_log_handle_t* log) {
  return serve(__func__, [&](const Call& call) {
    call.use(context);
    call.expect_type(description, ZE_STRUCTURE_TYPE_MODULE_DESC);
    Call::fail_if(description->format != ZE_MODULE_FORMAT_IL_SPIRV,
                  ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
    std::vector<std::uint32_t> words(description->inputSize / 4 + 1);
    std::memcpy(words.data(), description->pInputModule, description->inputSize);
    const Signatures kernels = read_spirv(std::span(words).first(words.size() - 1));
    const bool built = !kernels.empty() && setting("modules") == "load";
    if (log != nullptr) {
      *log = Call::hand_out(
          new _ze_module_build_log_handle_t{built ? "" : "error: the double cannot build this"});
    }
    Call::fail_if(!built, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    *module = Call::hand_out(new _ze_module_handle_t{{}, context, device, kernels});
    ++context->children;
  });
}

ze_result_t zeModuleDestroy(ze_module_handle_t module) {
  return serve(__func__, [&](const Call& call) {
    ze_context_handle_t context = call.use(module).context;
    call.destroy(module);
    --context->children;
  });
}

ze_result_t zeModuleBuildLogGetString(ze_module_build_log_handle_t log, size_t* bytes, char* text) {
  return serve(__func__, [&](const Call& call) {
    const std::size_t needed = call.use(log).text.size() + 1;
    call.expect(text == nullptr || *bytes >= needed, "the log does not fit");
    if (text != nullptr) std::memcpy(text, log->text.c_str(), needed);
    *bytes = needed;
  });
}

ze_result_t zeModuleBuildLogDestroy(ze_module_build_log_handle_t log) {
  return serve(__func__, [&](const Call& call) { call.destroy(log); });
}

ze_result_t zeKernelCreate(ze_module_handle_t module, const ze_kernel_desc_t* description,
                           ze_kernel_handle_t* kernel) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(description, ZE_STRUCTURE_TYPE_KERNEL_DESC);
    const auto found = call.use(module).kernels.find(description->pKernelName);
    Call::fail_if(found == module->kernels.end(), ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
    *kernel = Call::hand_out(new _ze_kernel_handle_t{{}, module, found->first, {}});
    (*kernel)->launch.arguments.resize(found->second.size());
    ++module->children;
  });
}

ze_result_t zeKernelDestroy(ze_kernel_handle_t kernel) {
  return serve(__func__, [&](const Call& call) {
    call.expect(call.use(kernel).finished.setters() == 0, "queued work still uses the kernel");
    --kernel->module->children;
    call.destroy(kernel);
  });
}

ze_result_t zeKernelGetProperties(ze_kernel_handle_t kernel, ze_kernel_properties_t* properties) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(properties, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
    properties->numKernelArgs = static_cast<uint32_t>(call.use(kernel).launch.arguments.size());
  });
}

ze_result_t zeKernelSetGroupSize(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
  return serve(__func__, [&](const Call& call) {
    const Turn turn(call, call.use(kernel));
    const double items = static_cast<double>(x) * y * z;
    Call::fail_if(items < 1 || items > most_group_items,
                  ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
    kernel->launch.group_size = {x, y, z};
  });
}

ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t kernel, uint32_t index, size_t bytes,
                                     const void* value) {
  return serve(__func__, [&](const Call& call) {
    const Turn turn(call, call.use(kernel));
    const std::vector<Parameter>& parameters = kernel->module->kernels.at(kernel->name);
    Call::fail_if(index >= parameters.size(), ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
    const Parameter& parameter = parameters[index];
    Call::fail_if(parameter.is_local ? value != nullptr : bytes != parameter.bytes,
                  ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
    std::vector<std::byte>& argument = kernel->launch.arguments[index];
    argument.assign(parameter.bytes, {});
    if (parameter.is_local) value = &bytes;
    if (value != nullptr) std::memcpy(argument.data(), value, parameter.bytes);
  });
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t list,
                                            ze_kernel_handle_t kernel,
                                            const ze_group_count_t* groups,
                                            ze_event_handle_t signal, uint32_t wait_count,
                                            ze_event_handle_t* waits) {
  return serve(__func__, [&](const Call& call) {
    const Turn turn(call, call.use(kernel));
    call.expect(call.use(list).description.ordinal == compute_group(),
                "a kernel needs a compute queue group");
    call.expect(kernel->module->device == list->device && kernel->module->context == list->context,
                "the module is for another device or context");
    const Kernel* body = host_kernel(kernel->name);
    call.expect(body != nullptr, "the double has no host function for " + kernel->name);
    Launch launch = kernel->launch;
    launch.groups = {groups->groupCountX, groups->groupCountY, groups->groupCountZ};
    call.expect(launch.items() > 0, "the group size is not set, or the grid is empty");
    auto command = body->command(call.name, std::move(launch));
    Call::fail_if(!command, ZE_RESULT_ERROR_INVALID_ARGUMENT);
    command->signals.push_back(kernel->finished);
    append(call, list, std::move(*command), signal, wait_count, waits);
  });
}
