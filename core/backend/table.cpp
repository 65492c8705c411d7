#include "backend/table.hpp"

#include "backend/blocking.hpp"
#include "base/fail.hpp"
#include "base/shared_object.hpp"
#include "hoist/plugin/resized.hpp"

namespace hoist::backend {
namespace {

void require_hooks(const hoist_plugin& table) {
  const auto require = [](auto* hook, const char* name) {
    if (hook == nullptr) fail(ErrorCode::bad_file, "its required hook {} is null", name);
  };
  require(table.backend_start, "backend_start");
  require(table.backend_shutdown, "backend_shutdown");
  require(table.device_describe, "device_describe");
  require(table.device_open, "device_open");
  require(table.device_close, "device_close");
  require(table.memory_query, "memory_query");
  require(table.memory_allocate, "memory_allocate");
  require(table.memory_free, "memory_free");
  require(table.copy_to_device, "copy_to_device");
  require(table.copy_to_host, "copy_to_host");
  require(table.copy_on_device, "copy_on_device");
  if (is_blocking(table)) return;
  require(table.stream_create, "stream_create");
  require(table.stream_destroy, "stream_destroy");
  require(table.stream_mark, "stream_mark");
  require(table.stream_wait, "stream_wait");
  require(table.stream_follow, "stream_follow");
}

}  // namespace

hoist_plugin normalise_table(const hoist_plugin* theirs) {
  if (theirs == nullptr) fail(ErrorCode::bad_file, "hoist_plugin_entry returned no table");
  const hoist_plugin table = plugin::resized(theirs);
  if (table.abi_major != HOIST_ABI_MAJOR) {
    fail(ErrorCode::bad_file, "it was built for plugin ABI {}.{}, and this Hoist has {}.{}",
         table.abi_major, table.abi_minor, HOIST_ABI_MAJOR, HOIST_ABI_MINOR);
  }
  if (table.name == nullptr) fail(ErrorCode::bad_file, "its table has no name");
  require_hooks(table);
  return table;
}

hoist_plugin load_table(const std::filesystem::path& file) {
  void* symbol = load_symbol(file, "hoist_plugin_entry");
  if (symbol == nullptr) fail(ErrorCode::bad_file, "it does not export hoist_plugin_entry");
  const auto entry = reinterpret_cast<decltype(&hoist_plugin_entry)>(symbol);
  return normalise_table(entry(HOIST_ABI_MAJOR, HOIST_ABI_MINOR));
}

}  // namespace hoist::backend
