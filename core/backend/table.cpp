#include "backend/table.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "base/fail.hpp"
#include "base/shared_object.hpp"

namespace hoist::backend {
namespace {

template <class Struct>
Struct resized(const void* theirs) {
  Struct ours{};
  if (theirs == nullptr) return ours;
  std::uint32_t size = 0;
  std::memcpy(&size, theirs, sizeof size);
  std::memcpy(&ours, theirs, std::min<std::size_t>(size, sizeof ours));
  return ours;
}

template <class Result, class... Args>
void make_unsupported(Result (*&hook)(Args...)) {
  hook = []([[maybe_unused]] Args... args) -> Result {
    if constexpr (!std::is_void_v<Result>) {
      constexpr std::string_view reason = "the device does not support that";
      hoist_message* message = std::get<sizeof...(Args) - 1>(std::tie(args...));
      message->text[reason.copy(message->text, reason.size())] = '\0';
      return HOIST_UNSUPPORTED;
    }
  };
}

/// Takes a group if all of these hooks are there, and says whether it did.
template <class Group, class... Hooks>
bool adopt(const void* theirs, Group& ours, Hooks Group::*... hooks) {
  ours = resized<Group>(theirs);
  const bool complete = ((ours.*hooks != nullptr) && ...);
  if (!complete) (make_unsupported(ours.*hooks), ...);
  return complete;
}

void require_hooks(const hoist_plugin& table) {
#define HOIST_HOOK(name) {#name, table.name != nullptr}
  const std::initializer_list<std::pair<const char*, bool>> hooks{HOIST_HOOK(name),
                                                                  HOIST_HOOK(backend_start),
                                                                  HOIST_HOOK(backend_shutdown),
                                                                  HOIST_HOOK(device_describe),
                                                                  HOIST_HOOK(device_open),
                                                                  HOIST_HOOK(device_close),
                                                                  HOIST_HOOK(memory_query),
                                                                  HOIST_HOOK(memory_allocate),
                                                                  HOIST_HOOK(memory_free),
                                                                  HOIST_HOOK(stream_create),
                                                                  HOIST_HOOK(stream_destroy),
                                                                  HOIST_HOOK(stream_mark),
                                                                  HOIST_HOOK(stream_wait),
                                                                  HOIST_HOOK(stream_follow),
                                                                  HOIST_HOOK(copy_to_device),
                                                                  HOIST_HOOK(copy_to_host),
                                                                  HOIST_HOOK(copy_on_device)};
#undef HOIST_HOOK
  for (const auto& [name, present] : hooks) {
    if (!present) fail(ErrorCode::bad_file, "its table lacks {}, which is required", name);
  }
}

}  // namespace

hoist_plugin normalise_table(const hoist_plugin* theirs) {
  if (theirs == nullptr) fail(ErrorCode::bad_file, "hoist_plugin_entry returned no table");
  auto table = resized<hoist_plugin>(theirs);
  if (table.abi_major != HOIST_ABI_MAJOR) {
    fail(ErrorCode::bad_file, "it was built for plugin ABI {}.{}, and this Hoist has {}.{}",
         table.abi_major, table.abi_minor, HOIST_ABI_MAJOR, HOIST_ABI_MINOR);
  }
  require_hooks(table);
  if (table.device_group == nullptr) {
    table.device_group = [](hoist_device*, std::uint32_t) -> const void* { return nullptr; };
  }
  return table;
}

hoist_plugin load_table(const std::filesystem::path& file) {
  void* symbol = load_symbol(file, "hoist_plugin_entry");
  if (symbol == nullptr) fail(ErrorCode::bad_file, "it does not export hoist_plugin_entry");
  const auto entry = reinterpret_cast<decltype(&hoist_plugin_entry)>(symbol);
  return normalise_table(entry(HOIST_ABI_MAJOR, HOIST_ABI_MINOR));
}

Groups::Groups(const hoist_plugin& table, hoist_device* device) {
  const auto find = [&](std::uint32_t id) { return table.device_group(device, id); };
  Capabilities& has = capabilities;
  has.pinning = adopt(find(HOIST_GROUP_PINNING), pinning, &hoist_group_pinning::pinned_allocate,
                      &hoist_group_pinning::pinned_free);
  has.registration =
      adopt(find(HOIST_GROUP_REGISTRATION), registration, &hoist_group_registration::range_register,
            &hoist_group_registration::range_unregister);
  has.empty_cache = adopt(find(HOIST_GROUP_CACHE), cache, &hoist_group_cache::cache_empty);
  has.peer_copy = adopt(find(HOIST_GROUP_PEER), peer, &hoist_group_peer::peer_enable,
                        &hoist_group_peer::peer_copy);
  has.unified_memory =
      adopt(find(HOIST_GROUP_UNIFIED), unified, &hoist_group_unified::unified_allocate);
  has.import = adopt(find(HOIST_GROUP_IMPORT), import, &hoist_group_import::memory_import,
                     &hoist_group_import::stream_import);
  has.timing = adopt(find(HOIST_GROUP_TIMING), timing, &hoist_group_timing::timestamp_record,
                     &hoist_group_timing::timestamp_elapsed, &hoist_group_timing::timestamp_free);
  has.kernels = adopt(find(HOIST_GROUP_KERNELS), kernels, &hoist_group_kernels::module_load,
                      &hoist_group_kernels::module_unload, &hoist_group_kernels::kernel_find,
                      &hoist_group_kernels::kernel_launch);
  has.convert = adopt(find(HOIST_GROUP_CONVERT), convert, &hoist_group_convert::convert_prepare,
                      &hoist_group_convert::convert_run);
  has.host_functions =
      adopt(find(HOIST_GROUP_HOST_CALL), host_call, &hoist_group_host_call::stream_call);
  has.occupy = adopt(find(HOIST_GROUP_OCCUPY), occupy, &hoist_group_occupy::stream_occupy);
}

}  // namespace hoist::backend
