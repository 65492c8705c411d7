#include "xpu/kernels.hpp"

#include <array>
#include <cstring>
#include <string_view>
#include <vector>

#include "xpu/stream.hpp"

namespace hoist::embedded {
extern const std::string_view own_spirv;
}

namespace hoist::xpu {
namespace {

/// Aligned words. The compiler runs in this process, so what is plainly not SPIR-V stops here.
std::vector<std::uint32_t> spirv_words(std::span<const std::byte> image) {
  constexpr std::uint32_t magic = 0x07230203;
  constexpr std::size_t header_words = 5;
  std::vector<std::uint32_t> words(image.size() / 4);
  if (!words.empty()) std::memcpy(words.data(), image.data(), words.size() * 4);
  if (words.size() <= header_words || words[0] != magic) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "the image does not begin as SPIR-V does");
  }
  std::size_t next = header_words;
  while (next < words.size() && words[next] >> 16 != 0) next += words[next] >> 16;
  if (next * 4 != image.size()) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "the SPIR-V image is cut short or damaged");
  }
  return words;
}

std::string text_of(const Api& api, ze_module_build_log_handle_t log) {
  std::size_t size = 0;
  if (log == nullptr || api.log_text.attempt(log, &size, nullptr) != ZE_RESULT_SUCCESS) return {};
  std::string text(size, '\0');
  api.log_text.attempt(log, &size, text.data());
  text.resize(std::strlen(text.c_str()));
  return text;
}

}  // namespace

Kernel::Kernel(Gpu& gpu, ze_module_handle_t module, const char* name)
    : gpu_(gpu), name_(name), handle_(gpu.api.kernel_destroy) {
  auto description = tagged<ze_kernel_desc_t>(ZE_STRUCTURE_TYPE_KERNEL_DESC);
  description.pKernelName = name;
  gpu.check(gpu.api.kernel_create.name,
            gpu.api.kernel_create.attempt(module, &description, handle_.out()), name_);
  auto properties = tagged<ze_kernel_properties_t>(ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
  gpu.call(gpu.api.kernel_properties, handle_.get(), &properties);
  parameter_count_ = properties.numKernelArgs;
}

// The driver would run with an earlier launch's arguments, or with a grid that it cannot count.
void Kernel::check(const hoist_launch& launch) const {
  const auto refuse = [&](const std::string& reason) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "cannot launch " + name_ + ": " + reason);
  };
  const std::uint32_t given = launch.argument_count + (launch.shared_bytes > 0 ? 1 : 0);
  if (given != parameter_count_) {
    refuse("it has " + std::to_string(parameter_count_) + " parameters, but was given " +
           std::to_string(given) + (launch.shared_bytes > 0 ? ", shared memory included" : ""));
  }
  const ze_device_compute_properties_t& limits = gpu_.card.limits;
  const std::array most{limits.maxGroupCountX, limits.maxGroupCountY, limits.maxGroupCountZ};
  for (std::size_t axis = 0; axis < most.size(); ++axis) {
    if (launch.groups[axis] == 0 || launch.groups[axis] > most[axis]) {
      refuse("groups[" + std::to_string(axis) + "] is not from 1 to " + std::to_string(most[axis]));
    }
    if (launch.group_size[axis] == 0) refuse("group_size[" + std::to_string(axis) + "] is 0");
  }
  if (launch.shared_bytes > limits.maxSharedLocalMemory) {
    refuse("a group has at most " + std::to_string(limits.maxSharedLocalMemory) + " shared bytes");
  }
}

void Kernel::launch(plugin::Stream& stream, const hoist_launch& launch) {
  check(launch);
  const Api& api = gpu_.api;
  ze_kernel_handle_t kernel = handle_.get();
  const std::lock_guard lock(mutex_);
  gpu_.call(api.kernel_group_size, kernel, launch.group_size[0], launch.group_size[1],
            launch.group_size[2]);
  for (std::uint32_t index = 0; index < launch.argument_count; ++index) {
    const hoist_argument& argument = launch.arguments[index];
    if (argument.place.memory != nullptr) {
      const void* address = plugin::address_of(argument.place);
      gpu_.call(api.kernel_argument, kernel, index, sizeof address, &address);
    } else {
      gpu_.call(api.kernel_argument, kernel, index, argument.value_bytes, argument.value);
    }
  }
  if (launch.shared_bytes > 0) {
    gpu_.call(api.kernel_argument, kernel, launch.argument_count, launch.shared_bytes, nullptr);
  }
  static_cast<Stream&>(stream).launch(kernel,
                                      {launch.groups[0], launch.groups[1], launch.groups[2]});
}

Module::Module(Gpu& gpu, std::span<const std::byte> image, bool flat_addresses)
    : gpu_(gpu), handle_(gpu.api.module_destroy) {
  const std::vector<std::uint32_t> words = spirv_words(image);
  auto description = tagged<ze_module_desc_t>(ZE_STRUCTURE_TYPE_MODULE_DESC);
  description.format = ZE_MODULE_FORMAT_IL_SPIRV;
  description.inputSize = image.size();
  description.pInputModule = reinterpret_cast<const std::uint8_t*>(words.data());
  description.pBuildFlags = flat_addresses ? "-ze-opt-greater-than-4GB-buffer-required" : "";
  gpu.throw_if_lost();
  Owned<ze_module_build_log_handle_t> log(gpu.api.log_destroy);
  const ze_result_t result = gpu.api.module_create.attempt(gpu.context, gpu.card.handle,
                                                           &description, handle_.out(), log.out());
  gpu.check(gpu.api.module_create.name, result, text_of(gpu.api, log.get()));
}

Kernel& Module::find(const char* name) {
  const std::lock_guard lock(mutex_);
  return kernels_.try_emplace(name, gpu_, handle_.get(), name).first->second;
}

std::unique_ptr<Module> load_own_module(Gpu& gpu) {
  if (embedded::own_spirv.empty()) {
    throw plugin::Error(HOIST_UNSUPPORTED,
                        "the plugin was built without clang-14 and llvm-spirv-14");
  }
  // Offsets here may be odd, which the driver's other way of addressing does not allow.
  return std::make_unique<Module>(gpu, std::as_bytes(std::span(embedded::own_spirv)), true);
}

}  // namespace hoist::xpu
