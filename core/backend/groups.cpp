#include "backend/groups.hpp"

#include <string_view>
#include <tuple>
#include <type_traits>

#include "hoist/plugin/resized.hpp"

namespace hoist::backend {
namespace {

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
  if (theirs != nullptr) ours = plugin::resized(static_cast<const Group*>(theirs));
  const bool complete = ((ours.*hooks != nullptr) && ...);
  if (!complete) (make_unsupported(ours.*hooks), ...);
  return complete;
}

}  // namespace

Groups::Groups(const hoist_plugin& table, hoist_device* device) {
  const auto find = [&](std::uint32_t id) {
    return table.device_group != nullptr ? table.device_group(device, id) : nullptr;
  };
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
  has.strided_copy =
      adopt(find(HOIST_GROUP_STRIDED), strided, &hoist_group_strided::rows_to_device,
            &hoist_group_strided::rows_to_host, &hoist_group_strided::rows_on_device);
  has.low_rank =
      adopt(find(HOIST_GROUP_LOW_RANK), low_rank, &hoist_group_low_rank::low_rank_prepare,
            &hoist_group_low_rank::low_rank_add);
  has.decode = adopt(find(HOIST_GROUP_DECODE), decode, &hoist_group_decode::decode_prepare,
                     &hoist_group_decode::decode_run);
}

}  // namespace hoist::backend
