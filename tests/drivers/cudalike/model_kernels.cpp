#include <algorithm>
#include <thread>
#include <utility>

#include "common/convert_math.h"
#include "cudalike/model.hpp"

namespace hoist::drivers::model {
namespace {

std::function<void()> bind_convert(Launch& launch) {
  const auto count = launch.value<hoist_u64>(2);
  const auto to_dtype = launch.value<hoist_u32>(3);
  const auto from_dtype = launch.value<hoist_u32>(4);
  const auto scale = launch.value<hoist_u32>(5);
  if (launch.items() != std::uint64_t{launch.groups[0]} * launch.group_size[0]) {
    violation("hoist_convert", "the kernel strides along x alone");
  }
  const hoist_u32 to_bytes = hoist_element_bytes(to_dtype);
  const hoist_u32 from_bytes = hoist_element_bytes(from_dtype);
  std::byte* to = launch.buffer(0, count * to_bytes, to_bytes, true);
  const std::byte* from = launch.buffer(1, count * from_bytes, from_bytes, false);
  return [=] {
    for (hoist_u64 index = 0; index < count; ++index) {
      hoist_convert_element(to, from, index, to_dtype, from_dtype, scale);
    }
  };
}

std::function<void()> bind_occupy(Launch& launch) {
  const std::chrono::nanoseconds time(launch.value<std::uint64_t>(0) *
                                      (1'000'000 / number("clock_khz")));
  if (time > std::chrono::seconds(2)) violation("hoist_occupy", "a watchdog would end the kernel");
  return [time] { std::this_thread::sleep_for(time); };
}

}  // namespace

const Kernel* known_kernel(const std::string& name) {
  define_kernel("hoist_convert", {{8, 8, 8, 4, 4, 4}, bind_convert});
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
