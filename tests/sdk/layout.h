/* Where every field of plugin.h lies on a 64-bit machine, asserted in C and in C++. Plugins that
 * are already built rely on these figures: add a line for a new field, and change none but the
 * SIZE of a struct that begins with struct_size. */
#ifndef HOIST_TESTS_LAYOUT_H
#define HOIST_TESTS_LAYOUT_H

#include <assert.h>
#include <hoist/plugin.h>

#if UINTPTR_MAX == UINT64_MAX

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression) */
#define SIZE(type, bytes) static_assert(sizeof(type) == (bytes), #type " has another size")
#define FIELD(type, field, offset, bytes)                                                  \
  static_assert(offsetof(type, field) == (offset) && sizeof(((type*)0)->field) == (bytes), \
                #type "." #field " has moved or has another size")

SIZE(hoist_message, 1024);
FIELD(hoist_message, text, 0, 1024);

SIZE(hoist_native, 16);
FIELD(hoist_native, kind, 0, 4);
FIELD(hoist_native, value, 8, 8);

SIZE(hoist_place, 16);
FIELD(hoist_place, memory, 0, 8);
FIELD(hoist_place, offset, 8, 8);

SIZE(hoist_option, 16);
FIELD(hoist_option, key, 0, 8);
FIELD(hoist_option, value, 8, 8);

SIZE(hoist_host, 72);
FIELD(hoist_host, struct_size, 0, 4);
FIELD(hoist_host, option_count, 4, 4);
FIELD(hoist_host, options, 8, 8);
FIELD(hoist_host, context, 16, 8);
FIELD(hoist_host, log, 24, 8);
FIELD(hoist_host, quantity_parse, 32, 8);
FIELD(hoist_host, threads, 40, 4);
FIELD(hoist_host, memory_bytes, 48, 8);
FIELD(hoist_host, memo_read, 56, 8);
FIELD(hoist_host, memo_write, 64, 8);

SIZE(hoist_device_info, 288);
FIELD(hoist_device_info, struct_size, 0, 4);
FIELD(hoist_device_info, flags, 4, 4);
FIELD(hoist_device_info, name, 8, 128);
FIELD(hoist_device_info, architecture, 136, 64);
FIELD(hoist_device_info, pci_address, 200, 16);
FIELD(hoist_device_info, uuid, 216, 16);
FIELD(hoist_device_info, total_bytes, 232, 8);
FIELD(hoist_device_info, max_allocation_bytes, 240, 8);
FIELD(hoist_device_info, max_binding_bytes, 248, 8);
FIELD(hoist_device_info, alignment, 256, 8);
FIELD(hoist_device_info, dtypes, 264, 8);
FIELD(hoist_device_info, link_bandwidth, 272, 8);
FIELD(hoist_device_info, pin_domain, 280, 4);
FIELD(hoist_device_info, stream_domain, 284, 4);

SIZE(hoist_plugin, 160);
FIELD(hoist_plugin, struct_size, 0, 4);
FIELD(hoist_plugin, abi_major, 4, 2);
FIELD(hoist_plugin, abi_minor, 6, 2);
FIELD(hoist_plugin, name, 8, 8);
FIELD(hoist_plugin, flags, 16, 8);
FIELD(hoist_plugin, backend_start, 24, 8);
FIELD(hoist_plugin, backend_shutdown, 32, 8);
FIELD(hoist_plugin, device_describe, 40, 8);
FIELD(hoist_plugin, device_open, 48, 8);
FIELD(hoist_plugin, device_close, 56, 8);
FIELD(hoist_plugin, device_group, 64, 8);
FIELD(hoist_plugin, memory_query, 72, 8);
FIELD(hoist_plugin, memory_allocate, 80, 8);
FIELD(hoist_plugin, memory_free, 88, 8);
FIELD(hoist_plugin, stream_create, 96, 8);
FIELD(hoist_plugin, stream_destroy, 104, 8);
FIELD(hoist_plugin, stream_mark, 112, 8);
FIELD(hoist_plugin, stream_wait, 120, 8);
FIELD(hoist_plugin, stream_follow, 128, 8);
FIELD(hoist_plugin, copy_to_device, 136, 8);
FIELD(hoist_plugin, copy_to_host, 144, 8);
FIELD(hoist_plugin, copy_on_device, 152, 8);

SIZE(hoist_group_pinning, 24);
FIELD(hoist_group_pinning, struct_size, 0, 4);
FIELD(hoist_group_pinning, pinned_allocate, 8, 8);
FIELD(hoist_group_pinning, pinned_free, 16, 8);

SIZE(hoist_group_registration, 24);
FIELD(hoist_group_registration, struct_size, 0, 4);
FIELD(hoist_group_registration, range_register, 8, 8);
FIELD(hoist_group_registration, range_unregister, 16, 8);

SIZE(hoist_group_cache, 16);
FIELD(hoist_group_cache, struct_size, 0, 4);
FIELD(hoist_group_cache, cache_empty, 8, 8);

SIZE(hoist_group_peer, 24);
FIELD(hoist_group_peer, struct_size, 0, 4);
FIELD(hoist_group_peer, peer_enable, 8, 8);
FIELD(hoist_group_peer, peer_copy, 16, 8);

SIZE(hoist_group_unified, 16);
FIELD(hoist_group_unified, struct_size, 0, 4);
FIELD(hoist_group_unified, unified_allocate, 8, 8);

SIZE(hoist_group_import, 24);
FIELD(hoist_group_import, struct_size, 0, 4);
FIELD(hoist_group_import, memory_import, 8, 8);
FIELD(hoist_group_import, stream_import, 16, 8);

SIZE(hoist_group_timing, 32);
FIELD(hoist_group_timing, struct_size, 0, 4);
FIELD(hoist_group_timing, timestamp_record, 8, 8);
FIELD(hoist_group_timing, timestamp_elapsed, 16, 8);
FIELD(hoist_group_timing, timestamp_free, 24, 8);

SIZE(hoist_argument, 32);
FIELD(hoist_argument, place, 0, 16);
FIELD(hoist_argument, value, 16, 8);
FIELD(hoist_argument, value_bytes, 24, 8);

SIZE(hoist_launch, 48);
FIELD(hoist_launch, struct_size, 0, 4);
FIELD(hoist_launch, groups, 4, 12);
FIELD(hoist_launch, group_size, 16, 12);
FIELD(hoist_launch, shared_bytes, 28, 4);
FIELD(hoist_launch, argument_count, 32, 4);
FIELD(hoist_launch, arguments, 40, 8);

SIZE(hoist_group_kernels, 40);
FIELD(hoist_group_kernels, struct_size, 0, 4);
FIELD(hoist_group_kernels, module_load, 8, 8);
FIELD(hoist_group_kernels, module_unload, 16, 8);
FIELD(hoist_group_kernels, kernel_find, 24, 8);
FIELD(hoist_group_kernels, kernel_launch, 32, 8);

SIZE(hoist_conversion, 56);
FIELD(hoist_conversion, struct_size, 0, 4);
FIELD(hoist_conversion, to_dtype, 4, 4);
FIELD(hoist_conversion, from_dtype, 8, 4);
FIELD(hoist_conversion, scale, 12, 4);
FIELD(hoist_conversion, to, 16, 16);
FIELD(hoist_conversion, from, 32, 16);
FIELD(hoist_conversion, count, 48, 8);

SIZE(hoist_group_convert, 24);
FIELD(hoist_group_convert, struct_size, 0, 4);
FIELD(hoist_group_convert, convert_prepare, 8, 8);
FIELD(hoist_group_convert, convert_run, 16, 8);

SIZE(hoist_group_host_call, 16);
FIELD(hoist_group_host_call, struct_size, 0, 4);
FIELD(hoist_group_host_call, stream_call, 8, 8);

SIZE(hoist_group_occupy, 16);
FIELD(hoist_group_occupy, struct_size, 0, 4);
FIELD(hoist_group_occupy, stream_occupy, 8, 8);

SIZE(hoist_rows, 32);
FIELD(hoist_rows, count, 0, 8);
FIELD(hoist_rows, bytes, 8, 8);
FIELD(hoist_rows, to_pitch, 16, 8);
FIELD(hoist_rows, from_pitch, 24, 8);

SIZE(hoist_group_strided, 32);
FIELD(hoist_group_strided, struct_size, 0, 4);
FIELD(hoist_group_strided, rows_to_device, 8, 8);
FIELD(hoist_group_strided, rows_to_host, 16, 8);
FIELD(hoist_group_strided, rows_on_device, 24, 8);

SIZE(hoist_low_rank, 80);
FIELD(hoist_low_rank, struct_size, 0, 4);
FIELD(hoist_low_rank, dtype, 4, 4);
FIELD(hoist_low_rank, weight, 8, 16);
FIELD(hoist_low_rank, up, 24, 16);
FIELD(hoist_low_rank, down, 40, 16);
FIELD(hoist_low_rank, rows, 56, 8);
FIELD(hoist_low_rank, columns, 64, 8);
FIELD(hoist_low_rank, rank, 72, 8);

SIZE(hoist_group_low_rank, 24);
FIELD(hoist_group_low_rank, struct_size, 0, 4);
FIELD(hoist_group_low_rank, low_rank_prepare, 8, 8);
FIELD(hoist_group_low_rank, low_rank_add, 16, 8);

SIZE(hoist_part, 24);
FIELD(hoist_part, place, 0, 16);
FIELD(hoist_part, bytes, 16, 8);

SIZE(hoist_decoding, 120);
FIELD(hoist_decoding, struct_size, 0, 4);
FIELD(hoist_decoding, to_dtype, 4, 4);
FIELD(hoist_decoding, layout, 8, 8);
FIELD(hoist_decoding, to, 16, 16);
FIELD(hoist_decoding, data, 32, 24);
FIELD(hoist_decoding, scales, 56, 48);
FIELD(hoist_decoding, rows, 104, 8);
FIELD(hoist_decoding, columns, 112, 8);

SIZE(hoist_group_decode, 24);
FIELD(hoist_group_decode, struct_size, 0, 4);
FIELD(hoist_group_decode, decode_prepare, 8, 8);
FIELD(hoist_group_decode, decode_run, 16, 8);
/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

#endif
#endif
