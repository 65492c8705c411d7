#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <thread>

#include "hoist/conformance.hpp"
#include "hoist/plugin/error.hpp"
#include "hoist/units.hpp"

namespace hoist::conformance {
namespace {

hoist_status parse_quantity(void* /*context*/, std::uint32_t quantity, const char* text,
                            double* value, hoist_message* message) {
  const hoist_status status = plugin::guard(message, [&] {
    if (quantity == HOIST_QUANTITY_BYTES) {
      *value = static_cast<double>(parse_size(text));
    } else {
      *value =
          quantity == HOIST_QUANTITY_SECONDS ? parse_duration(text).count() : parse_bandwidth(text);
    }
  });
  return status == HOIST_OK ? HOIST_OK : HOIST_INVALID_ARGUMENT;
}

}  // namespace

const hoist_plugin* load_plugin(const std::string& file) {
  // A bare name would be looked for in the system's folders.
  void* library = dlopen(std::filesystem::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "hoist_plugin_entry") : nullptr;
  if (entry == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<decltype(&hoist_plugin_entry)>(entry)(HOIST_ABI_MAJOR, HOIST_ABI_MINOR);
}

Host::Host(Options options) : options_(std::move(options)) {
  for (const auto& [key, value] : options_) views_.push_back({key.c_str(), value.c_str()});
  host_.struct_size = sizeof host_;
  host_.option_count = static_cast<std::uint32_t>(views_.size());
  host_.options = views_.data();
  host_.log = [](void*, std::uint32_t, const char*) {};
  host_.quantity_parse = parse_quantity;
  host_.threads = std::clamp(std::thread::hardware_concurrency(), 1U, 4U);
  host_.memory_bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

}  // namespace hoist::conformance
