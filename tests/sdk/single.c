/* The template as a single-threaded backend, which aborts if an instance meets a second thread. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "template_entry.h"

static const hoist_plugin* inner;
static hoist_plugin table;

/* Stands in for a handle of the template, and knows the thread that started its instance. */
typedef struct Bound {
  void* handle;
  pthread_t thread;
} Bound;

static void* bind_here(void* handle) {
  Bound* made = malloc(sizeof *made);
  if (made == NULL) abort();
  *made = (Bound){handle, pthread_self()};
  return made;
}

static void* checked(void* handle) {
  const Bound* known = handle;
  if (!pthread_equal(known->thread, pthread_self())) {
    fputs("single: called from a second thread\n", stderr);
    abort();
  }
  return known->handle;
}

static hoist_status backend_start(const hoist_host* host, hoist_backend** backend,
                                  uint32_t* device_count, hoist_message* message) {
  const hoist_status status = inner->backend_start(host, backend, device_count, message);
  if (status == HOIST_OK) *backend = bind_here(*backend);
  return status;
}

static void backend_shutdown(hoist_backend* backend) {
  inner->backend_shutdown(checked(backend));
  free(backend);
}

static hoist_status device_describe(hoist_backend* backend, uint32_t index, hoist_device_info* info,
                                    hoist_message* message) {
  return inner->device_describe(checked(backend), index, info, message);
}

static hoist_status device_open(hoist_backend* backend, uint32_t index, hoist_device** device,
                                hoist_message* message) {
  const hoist_status status = inner->device_open(checked(backend), index, device, message);
  if (status == HOIST_OK) *device = bind_here(*device);
  return status;
}

static void device_close(hoist_device* device) {
  inner->device_close(checked(device));
  free(device);
}

static const void* device_group(hoist_device* device, uint32_t id) {
  (void)checked(device), (void)id;
  return NULL;
}

static hoist_status memory_query(hoist_device* device, uint64_t* free_bytes,
                                 hoist_message* message) {
  return inner->memory_query(checked(device), free_bytes, message);
}

static hoist_status memory_allocate(hoist_device* device, uint64_t bytes, hoist_memory** memory,
                                    hoist_native* native, hoist_message* message) {
  return inner->memory_allocate(checked(device), bytes, memory, native, message);
}

static void memory_free(hoist_device* device, hoist_memory* memory) {
  inner->memory_free(checked(device), memory);
}

static hoist_status copy_to_device(hoist_device* device, hoist_stream* stream, hoist_place to,
                                   const void* from, uint64_t bytes, hoist_message* message) {
  return inner->copy_to_device(checked(device), stream, to, from, bytes, message);
}

static hoist_status copy_to_host(hoist_device* device, hoist_stream* stream, void* to,
                                 hoist_place from, uint64_t bytes, hoist_message* message) {
  return inner->copy_to_host(checked(device), stream, to, from, bytes, message);
}

static hoist_status copy_on_device(hoist_device* device, hoist_stream* stream, hoist_place to,
                                   hoist_place from, uint64_t bytes, hoist_message* message) {
  return inner->copy_on_device(checked(device), stream, to, from, bytes, message);
}

__attribute__((constructor)) static void make_table(void) {
  inner = template_entry(HOIST_ABI_MAJOR, HOIST_ABI_MINOR);
  table = *inner;
  table.name = "single";
  table.flags |= HOIST_PLUGIN_SINGLE_THREADED;
  table.backend_start = backend_start;
  table.backend_shutdown = backend_shutdown;
  table.device_describe = device_describe;
  table.device_open = device_open;
  table.device_close = device_close;
  table.device_group = device_group;
  table.memory_query = memory_query;
  table.memory_allocate = memory_allocate;
  table.memory_free = memory_free;
  table.copy_to_device = copy_to_device;
  table.copy_to_host = copy_to_host;
  table.copy_on_device = copy_on_device;
}

const hoist_plugin* hoist_plugin_entry(uint16_t abi_major, uint16_t abi_minor) {
  (void)abi_major, (void)abi_minor;
  return &table;
}
