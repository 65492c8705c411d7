/* A backend as a vendor might have shipped it for 1.0. It must work unchanged with every 1.x.
 * Its device is the heap, and its streams do each piece of work as it is queued. */
#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PAGE = 4096 };

struct hoist_backend {
  uint64_t total_bytes;
};
struct hoist_device {
  uint64_t free_bytes; /* atomic */
};
struct hoist_memory {
  char* address;
  uint64_t bytes;
};
struct hoist_stream {
  uint64_t tick; /* atomic */
};
struct hoist_timestamp {
  uint64_t nanoseconds;
};

#pragma GCC diagnostic ignored "-Wunused-parameter"

static hoist_status fail(hoist_message* message, hoist_status status, const char* text) {
  snprintf(message->text, sizeof message->text, "%s", text);
  return status;
}

static hoist_status unless_null(const void* made, hoist_message* message) {
  return made != NULL ? HOIST_OK : fail(message, HOIST_OUT_OF_MEMORY, "the heap is full");
}

static void* allocate_pages(uint64_t bytes) {
  void* pages = NULL;
  return bytes <= UINT32_MAX && posix_memalign(&pages, PAGE, bytes) == 0 ? pages : NULL;
}

/* ---- The backend and its device */

static hoist_status backend_start(const hoist_host* host, hoist_backend** backend,
                                  uint32_t* device_count, hoist_message* message) {
  double bytes = 64 << 20;
  for (uint32_t i = 0; i < host->option_count; ++i) {
    const hoist_option option = host->options[i];
    if (strcmp(option.key, "memory") != 0) return fail(message, HOIST_INVALID_ARGUMENT, option.key);
    const hoist_status status =
        host->quantity_parse(host->context, HOIST_QUANTITY_BYTES, option.value, &bytes, message);
    if (status != HOIST_OK) return status;
  }
  host->log(host->context, HOIST_LOG_INFO, "a plugin of 1.0 has started");
  *device_count = 1;
  *backend = malloc(sizeof **backend);
  if (*backend != NULL) (*backend)->total_bytes = (uint64_t)bytes;
  return unless_null(*backend, message);
}

static void backend_shutdown(hoist_backend* backend) { free(backend); }

static hoist_status device_describe(hoist_backend* backend, uint32_t index, hoist_device_info* info,
                                    hoist_message* message) {
  const hoist_device_info ours = {.struct_size = info->struct_size,
                                  .flags = HOIST_DEVICE_SIMULATED,
                                  .name = "Frozen device",
                                  .architecture = "1.0",
                                  .total_bytes = backend->total_bytes,
                                  .max_allocation_bytes = backend->total_bytes,
                                  .max_binding_bytes = backend->total_bytes,
                                  .alignment = 64,
                                  .dtypes = 1U << HOIST_DTYPE_F32};
  memcpy(info, &ours, info->struct_size < sizeof ours ? info->struct_size : sizeof ours);
  return HOIST_OK;
}

static hoist_status device_open(hoist_backend* backend, uint32_t index, hoist_device** device,
                                hoist_message* message) {
  *device = malloc(sizeof **device);
  if (*device != NULL) (*device)->free_bytes = backend->total_bytes;
  return unless_null(*device, message);
}

static void device_close(hoist_device* device) { free(device); }

/* ---- Memory */

static hoist_status memory_query(hoist_device* device, uint64_t* free_bytes,
                                 hoist_message* message) {
  *free_bytes = __atomic_load_n(&device->free_bytes, __ATOMIC_SEQ_CST);
  return HOIST_OK;
}

static int reserve(hoist_device* device, uint64_t bytes) {
  uint64_t left = __atomic_load_n(&device->free_bytes, __ATOMIC_SEQ_CST);
  do {
    if (bytes > left) return 0;
  } while (!__atomic_compare_exchange_n(&device->free_bytes, &left, left - bytes, 0,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
  return 1;
}

static hoist_status memory_allocate(hoist_device* device, uint64_t bytes, hoist_memory** memory,
                                    hoist_native* native, hoist_message* message) {
  if (!reserve(device, bytes)) return fail(message, HOIST_OUT_OF_MEMORY, "the device is full");
  /* The first page holds the handle. */
  hoist_memory* block = allocate_pages(PAGE + bytes);
  if (block == NULL) {
    __atomic_add_fetch(&device->free_bytes, bytes, __ATOMIC_SEQ_CST);
    return unless_null(block, message);
  }
  *block = (hoist_memory){(char*)block + PAGE, bytes};
  *memory = block;
  *native = (hoist_native){HOIST_NATIVE_DEVICE_POINTER, block->address};
  return HOIST_OK;
}

static void memory_free(hoist_device* device, hoist_memory* memory) {
  __atomic_add_fetch(&device->free_bytes, memory->bytes, __ATOMIC_SEQ_CST);
  free(memory);
}

static hoist_status pinned_allocate(hoist_device* device, uint64_t bytes, void** pointer,
                                    hoist_message* message) {
  *pointer = allocate_pages(bytes);
  return unless_null(*pointer, message);
}

static void pinned_free(hoist_device* device, void* pointer) { free(pointer); }

static hoist_status cache_empty(hoist_device* device, hoist_message* message) { return HOIST_OK; }

/* ---- Streams. Whatever has been queued is done, so there is never anything to wait for. */

static hoist_status stream_create(hoist_device* device, uint32_t purpose, hoist_stream** stream,
                                  hoist_native* native, hoist_message* message) {
  *native = (hoist_native){HOIST_NATIVE_NONE, NULL};
  *stream = calloc(1, sizeof **stream);
  return unless_null(*stream, message);
}

static void stream_destroy(hoist_device* device, hoist_stream* stream) { free(stream); }

static hoist_status stream_mark(hoist_device* device, hoist_stream* stream, uint64_t* tick,
                                hoist_message* message) {
  *tick = __atomic_add_fetch(&stream->tick, 1, __ATOMIC_SEQ_CST);
  return HOIST_OK;
}

static hoist_status stream_wait(hoist_device* device, hoist_stream* stream, uint64_t tick,
                                uint64_t timeout_ns, uint64_t* reached, hoist_message* message) {
  *reached = __atomic_load_n(&stream->tick, __ATOMIC_SEQ_CST);
  return HOIST_OK;
}

static hoist_status stream_follow(hoist_device* device, hoist_stream* stream, hoist_stream* leader,
                                  uint64_t tick, hoist_message* message) {
  return stream_wait(device, leader, tick, 0, &tick, message);
}

static hoist_status timestamp_record(hoist_device* device, hoist_stream* stream,
                                     hoist_timestamp** timestamp, hoist_message* message) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  *timestamp = malloc(sizeof **timestamp);
  if (*timestamp != NULL) (*timestamp)->nanoseconds = now.tv_sec * 1000000000ULL + now.tv_nsec;
  return unless_null(*timestamp, message);
}

static hoist_status timestamp_elapsed(hoist_device* device, hoist_timestamp* from,
                                      hoist_timestamp* to, uint64_t* nanoseconds,
                                      hoist_message* message) {
  *nanoseconds = to->nanoseconds > from->nanoseconds ? to->nanoseconds - from->nanoseconds : 0;
  return HOIST_OK;
}

static void timestamp_free(hoist_device* device, hoist_timestamp* timestamp) { free(timestamp); }

/* ---- Copies */

static char* at(hoist_place place) { return place.memory->address + place.offset; }

static hoist_status copy(void* to, const void* from, uint64_t bytes) {
  if (bytes > 0) memcpy(to, from, bytes);
  return HOIST_OK;
}

static hoist_status copy_to_device(hoist_device* device, hoist_stream* stream, hoist_place to,
                                   const void* from, uint64_t bytes, hoist_message* message) {
  return copy(at(to), from, bytes);
}

static hoist_status copy_to_host(hoist_device* device, hoist_stream* stream, void* to,
                                 hoist_place from, uint64_t bytes, hoist_message* message) {
  return copy(to, at(from), bytes);
}

static hoist_status copy_on_device(hoist_device* device, hoist_stream* stream, hoist_place to,
                                   hoist_place from, uint64_t bytes, hoist_message* message) {
  return copy(at(to), at(from), bytes);
}

/* ---- The tables */

static const void* device_group(hoist_device* device, uint32_t id) {
  static const hoist_group_pinning pinning = {sizeof pinning, pinned_allocate, pinned_free};
  static const hoist_group_cache cache = {sizeof cache, cache_empty};
  static const hoist_group_timing timing = {sizeof timing, timestamp_record, timestamp_elapsed,
                                            timestamp_free};
  switch (id) {
    case HOIST_GROUP_PINNING: return &pinning;
    case HOIST_GROUP_CACHE: return &cache;
    case HOIST_GROUP_TIMING: return &timing;
    default: return NULL;
  }
}

const hoist_plugin* hoist_plugin_entry(uint16_t abi_major, uint16_t abi_minor) {
  static const hoist_plugin table = {
      .struct_size = sizeof table,
      .abi_major = HOIST_ABI_MAJOR,
      .abi_minor = HOIST_ABI_MINOR,
      .name = "frozen",
      .backend_start = backend_start,
      .backend_shutdown = backend_shutdown,
      .device_describe = device_describe,
      .device_open = device_open,
      .device_close = device_close,
      .device_group = device_group,
      .memory_query = memory_query,
      .memory_allocate = memory_allocate,
      .memory_free = memory_free,
      .stream_create = stream_create,
      .stream_destroy = stream_destroy,
      .stream_mark = stream_mark,
      .stream_wait = stream_wait,
      .stream_follow = stream_follow,
      .copy_to_device = copy_to_device,
      .copy_to_host = copy_to_host,
      .copy_on_device = copy_on_device,
  };
  return &table;
}
