#include <algorithm>
#include <thread>
#include <utility>

#include "cudalike/model.hpp"

namespace hoist::drivers::model {
namespace {

std::function<void()> bind_occupy(Launch& launch) {
  const std::chrono::nanoseconds time(launch.value<std::uint64_t>(0) *
                                      (1'000'000 / number("clock_khz")));
  if (time > std::chrono::seconds(2)) violation("hoist_occupy", "a watchdog would end the kernel");
  return [time] { std::this_thread::sleep_for(time); };
}

}  // namespace

const Kernel* known_kernel(const std::string& name) {
  define_kernel("hoist_occupy", {{8}, bind_occupy});
  return find_kernel(name);
}

Module* load_module(int device, const std::vector<std::string>& names, int shared_bytes) {
  auto* module = new Module;
  adopt("module", module);
  for (const std::string& name : names) {
    const Function function{known_kernel(name), device, shared_bytes};
    adopt("function", &module->functions.emplace(name, function).first->second);
  }
  return module;
}

int unload_module(Call call, void* module) {
  if (!retire(call, "module", module)) return invalid_handle;
  const std::unique_ptr<Module> owned(static_cast<Module*>(module));
  for (const auto& [name, function] : owned->functions) retire(call, "function", &function);
  return success;
}

int find_function(Call call, void* module, const char* name, Function** function) {
  if (!alive(call, "module", module)) return invalid_handle;
  Module& loaded = *static_cast<Module*>(module);
  if (loaded.image_intact && !loaded.image_intact()) {
    return refuse(call, "the image changed after it was loaded");
  }
  const auto found = loaded.functions.find(name);
  if (found == loaded.functions.end()) return not_found;
  if (found->second.kernel == nullptr) return refuse(call, "the double cannot run that kernel");
  *function = &found->second;
  return success;
}

int launch(Call call, void* stream, int current, const Function& function, Launch shape,
           void** each, std::string_view packed) {
  Stream* found = find_stream(call, stream, current);
  if (found == nullptr) return invalid_handle;
  if (function.device != current) return refuse(call, "the function is another device's");
  if (shape.items() == 0 || shape.groups[0] > INT32_MAX || shape.group_size[2] > 64 ||
      std::max(shape.groups[1], shape.groups[2]) > UINT16_MAX) {
    return invalid_value;
  }
  std::size_t end = 0;
  for (const std::size_t bytes : function.kernel->parameters) {
    const std::size_t offset = (end + bytes - 1) / bytes * bytes;
    end = offset + bytes;
    if (each == nullptr && end > packed.size()) return refuse(call, "the arguments are too short");
    const void* value = each != nullptr ? each[shape.arguments.size()] : packed.data() + offset;
    const auto* first = static_cast<const std::byte*>(value);
    shape.arguments.emplace_back(first, first + bytes);
  }
  return submit(*found, function.kernel->command(call, std::move(shape)));
}

}  // namespace hoist::drivers::model
