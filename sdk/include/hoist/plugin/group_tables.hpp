// The C tables of the optional groups, forwarding to the interfaces of groups.hpp.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>

#include "hoist/plugin.h"
#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/error.hpp"
#include "hoist/plugin/groups.hpp"
#include "hoist/plugin/resized.hpp"

namespace hoist::plugin::detail {

inline Device& unwrap(hoist_device* handle) { return *static_cast<Device*>(handle); }
inline Stream& unwrap(hoist_stream* handle) { return *static_cast<Stream*>(handle); }

template <class Group>
Group& as(hoist_device* handle) {
  return *dynamic_cast<Group*>(&unwrap(handle));
}

/// Capped at a year, so that adding it to a clock cannot overflow.
inline std::chrono::nanoseconds to_duration(std::uint64_t nanoseconds) {
  constexpr std::uint64_t year = 365ULL * 24 * 3600 * 1'000'000'000;
  return std::chrono::nanoseconds(std::min(nanoseconds, year));
}

template <class Made, class Handle>
void hand_over(std::unique_ptr<Made> made, Handle** handle, hoist_native* native) {
  *native = made->native();
  *handle = made.release();
}

inline constexpr hoist_group_pinning pinning_table{
    sizeof(hoist_group_pinning),
    [](hoist_device* device, std::uint64_t bytes, void** pointer, hoist_message* message) {
      return guard(message, [&] { *pointer = as<Pinning>(device).allocate_pinned(bytes); });
    },
    [](hoist_device* device, void* pointer) { as<Pinning>(device).free_pinned(pointer); }};

inline constexpr hoist_group_registration registration_table{
    sizeof(hoist_group_registration),
    [](hoist_device* device, void* pointer, std::uint64_t bytes, std::uint32_t flags,
       hoist_message* message) {
      return guard(message,
                   [&] { as<Registration>(device).register_range(pointer, bytes, flags); });
    },
    [](hoist_device* device, void* pointer) {
      as<Registration>(device).unregister_range(pointer);
    }};

inline constexpr hoist_group_cache cache_table{
    sizeof(hoist_group_cache), [](hoist_device* device, hoist_message* message) {
      return guard(message, [&] { as<Cache>(device).empty_cache(); });
    }};

inline constexpr hoist_group_peer peer_table{
    sizeof(hoist_group_peer),
    [](hoist_device* device, hoist_device* source, hoist_message* message) {
      return guard(message, [&] { as<Peer>(device).enable_peer(unwrap(source)); });
    },
    [](hoist_device* device, hoist_stream* stream, hoist_place to, hoist_device* source,
       hoist_place from, std::uint64_t bytes, hoist_message* message) {
      return guard(message, [&] {
        if (bytes == 0) return;
        as<Peer>(device).copy_from_peer(unwrap(stream), to, unwrap(source), from, bytes);
      });
    }};

inline constexpr hoist_group_unified unified_table{
    sizeof(hoist_group_unified),
    [](hoist_device* device, std::uint64_t bytes, hoist_memory** memory, hoist_native* native,
       hoist_message* message) {
      return guard(message,
                   [&] { hand_over(as<Unified>(device).allocate_unified(bytes), memory, native); });
    }};

inline constexpr hoist_group_import import_table{
    sizeof(hoist_group_import),
    [](hoist_device* device, hoist_native native, std::uint64_t bytes, hoist_memory** memory,
       hoist_message* message) {
      return guard(message,
                   [&] { *memory = as<Import>(device).import_memory(native, bytes).release(); });
    },
    [](hoist_device* device, hoist_native native, hoist_stream** stream, hoist_message* message) {
      return guard(message, [&] { *stream = as<Import>(device).import_stream(native).release(); });
    }};

inline constexpr hoist_group_timing timing_table{
    sizeof(hoist_group_timing),
    [](hoist_device* device, hoist_stream* stream, hoist_timestamp** timestamp,
       hoist_message* message) {
      return guard(message, [&] {
        *timestamp = as<Timing>(device).record_timestamp(unwrap(stream)).release();
      });
    },
    [](hoist_device* device, hoist_timestamp* from, hoist_timestamp* to, std::uint64_t* nanoseconds,
       hoist_message* message) {
      return guard(message, [&] {
        const auto elapsed = as<Timing>(device).elapsed(*static_cast<Timestamp*>(from),
                                                        *static_cast<Timestamp*>(to));
        *nanoseconds = static_cast<std::uint64_t>(std::max<std::int64_t>(elapsed.count(), 0));
      });
    },
    [](hoist_device*, hoist_timestamp* timestamp) { delete static_cast<Timestamp*>(timestamp); }};

inline constexpr hoist_group_kernels kernels_table{
    sizeof(hoist_group_kernels),
    [](hoist_device* device, std::uint32_t format, const void* image, std::uint64_t bytes,
       hoist_module** loaded, hoist_message* message) {
      return guard(message, [&] {
        const auto* first = static_cast<const std::byte*>(image);
        *loaded = as<Kernels>(device).load_module(format, {first, bytes}).release();
      });
    },
    [](hoist_device*, hoist_module* loaded) { delete static_cast<Module*>(loaded); },
    [](hoist_device*, hoist_module* loaded, const char* name, hoist_kernel** kernel,
       hoist_message* message) {
      return guard(message, [&] { *kernel = &static_cast<Module*>(loaded)->find(name); });
    },
    [](hoist_device*, hoist_stream* stream, hoist_kernel* kernel, const hoist_launch* launch,
       hoist_message* message) {
      return guard(message,
                   [&] { static_cast<Kernel*>(kernel)->launch(unwrap(stream), resized(launch)); });
    }};

inline constexpr hoist_group_convert convert_table{
    sizeof(hoist_group_convert),
    [](hoist_device* device, hoist_dtype to, hoist_dtype from, hoist_message* message) {
      return guard(message, [&] { as<Convert>(device).prepare_conversion(to, from); });
    },
    [](hoist_device* device, hoist_stream* stream, const hoist_conversion* conversion,
       hoist_message* message) {
      return guard(message, [&] {
        if (conversion->count > 0) as<Convert>(device).convert(unwrap(stream), resized(conversion));
      });
    }};

inline constexpr hoist_group_host_call host_call_table{
    sizeof(hoist_group_host_call),
    [](hoist_device* device, hoist_stream* stream, HostCall::Function function, void* argument,
       hoist_message* message) {
      return guard(message, [&] { as<HostCall>(device).call(unwrap(stream), function, argument); });
    }};

inline constexpr hoist_group_occupy occupy_table{
    sizeof(hoist_group_occupy), [](hoist_device* device, hoist_stream* stream,
                                   std::uint64_t nanoseconds, hoist_message* message) {
      return guard(message,
                   [&] { as<Occupy>(device).occupy(unwrap(stream), to_duration(nanoseconds)); });
    }};

template <class To, class From, void (Strided::*Copy)(Stream&, To, From, hoist_rows)>
hoist_status rows_hook(hoist_device* device, hoist_stream* stream, To to, From from,
                       hoist_rows rows, hoist_message* message) {
  return guard(message, [&] {
    if (rows.count == 0 || rows.bytes == 0) return;
    if (std::min(rows.to_pitch, rows.from_pitch) < rows.bytes) {
      throw Error(HOIST_INVALID_ARGUMENT, "a pitch is shorter than a row");
    }
    (as<Strided>(device).*Copy)(unwrap(stream), to, from, rows);
  });
}

inline constexpr hoist_group_strided strided_table{
    sizeof(hoist_group_strided), rows_hook<hoist_place, const void*, &Strided::rows_to_device>,
    rows_hook<void*, hoist_place, &Strided::rows_to_host>,
    rows_hook<hoist_place, hoist_place, &Strided::rows_on_device>};

inline constexpr hoist_group_low_rank low_rank_table{
    sizeof(hoist_group_low_rank),
    [](hoist_device* device, hoist_dtype dtype, hoist_message* message) {
      return guard(message, [&] { as<LowRank>(device).prepare_low_rank(dtype); });
    },
    [](hoist_device* device, hoist_stream* stream, const hoist_low_rank* update,
       hoist_message* message) {
      return guard(message, [&] {
        if (update->rows == 0 || update->columns == 0 || update->rank == 0) return;
        as<LowRank>(device).add_low_rank(unwrap(stream), resized(update));
      });
    }};

inline constexpr hoist_group_decode decode_table{
    sizeof(hoist_group_decode),
    [](hoist_device* device, const char* layout, hoist_dtype to, hoist_message* message) {
      return guard(message, [&] { as<Decode>(device).prepare_decoding(layout, to); });
    },
    [](hoist_device* device, hoist_stream* stream, const hoist_decoding* decoding,
       hoist_message* message) {
      return guard(message, [&] {
        if (decoding->rows == 0 || decoding->columns == 0) return;
        as<Decode>(device).decode(unwrap(stream), resized(decoding));
      });
    }};

template <class Group>
const void* table_if(Device& device, const void* table) {
  return dynamic_cast<Group*>(&device) != nullptr ? table : nullptr;
}

inline const void* find_group(hoist_device* handle, std::uint32_t id) {
  Device& device = unwrap(handle);
  if (!device.offers(id)) return nullptr;
  switch (id) {
    case HOIST_GROUP_PINNING: return table_if<Pinning>(device, &pinning_table);
    case HOIST_GROUP_REGISTRATION: return table_if<Registration>(device, &registration_table);
    case HOIST_GROUP_CACHE: return table_if<Cache>(device, &cache_table);
    case HOIST_GROUP_PEER: return table_if<Peer>(device, &peer_table);
    case HOIST_GROUP_UNIFIED: return table_if<Unified>(device, &unified_table);
    case HOIST_GROUP_IMPORT: return table_if<Import>(device, &import_table);
    case HOIST_GROUP_TIMING: return table_if<Timing>(device, &timing_table);
    case HOIST_GROUP_KERNELS: return table_if<Kernels>(device, &kernels_table);
    case HOIST_GROUP_CONVERT: return table_if<Convert>(device, &convert_table);
    case HOIST_GROUP_HOST_CALL: return table_if<HostCall>(device, &host_call_table);
    case HOIST_GROUP_OCCUPY: return table_if<Occupy>(device, &occupy_table);
    case HOIST_GROUP_STRIDED: return table_if<Strided>(device, &strided_table);
    case HOIST_GROUP_LOW_RANK: return table_if<LowRank>(device, &low_rank_table);
    case HOIST_GROUP_DECODE: return table_if<Decode>(device, &decode_table);
    default: return nullptr;
  }
}

}  // namespace hoist::plugin::detail
