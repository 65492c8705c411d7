/* A complete Hoist backend, to copy. It has only the required hooks, and each of them blocks: Hoist
 * makes streams out of its own threads, so that copies still overlap with compute.
 *
 * The [tags] name rules of hoist/plugin.h. writing-a-backend.md leads from here to conformance. */
#include <hoist/plugin.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The vendor's API, played by the C library. Put your driver's calls here. -------------- */

enum { VENDOR_ALIGNMENT = 2 * sizeof(void*) };

static uint32_t vendor_device_count(void) { return 1; }
static void* vendor_allocate(size_t bytes) { return malloc(bytes); }
static void vendor_free(void* address) { free(address); }

/* Returns 0, or an error code, once the bytes have arrived. */
static int vendor_copy(void* to, const void* from, size_t bytes) {
  memcpy(to, from, bytes);
  return 0;
}

/* ---- The handles. Hoist never looks inside them. ------------------------------------------- */

/* [start] A process may hold several instances, so no state is global. */
struct hoist_backend {
  uint64_t total_bytes; /* of each device */
};

struct hoist_device {
  uint64_t total_bytes;
  pthread_mutex_t mutex; /* guards used_bytes: [threads] hooks are called from several at once */
  uint64_t used_bytes;
};

struct hoist_memory {
  char* address;
  uint64_t bytes;
};

/* [errors] Every failure comes with a message, which the user reads. */
__attribute__((format(printf, 3, 4))) static hoist_status fail(hoist_message* message,
                                                               hoist_status status,
                                                               const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message->text, sizeof message->text, format, arguments);
  va_end(arguments);
  return status;
}

/* ---- The backend --------------------------------------------------------------------------- */

/* Options come from the table [backends.template] of the user's config. */
static hoist_status read_option(const hoist_host* host, hoist_option option, hoist_backend* backend,
                                hoist_message* message) {
  if (strcmp(option.key, "memory") != 0) {
    return fail(message, HOIST_INVALID_ARGUMENT, "unknown option \"%s\"; there is only \"memory\"",
                option.key);
  }
  double bytes = 0;
  hoist_message why;
  if (host->quantity_parse(host->context, HOIST_QUANTITY_BYTES, option.value, &bytes, &why) !=
      HOIST_OK) {
    return fail(message, HOIST_INVALID_ARGUMENT, "memory: %s", why.text);
  }
  if (bytes < 1 || bytes > 0x1p40) {
    return fail(message, HOIST_INVALID_ARGUMENT, "memory: %s is not from 1B to 1TiB", option.value);
  }
  backend->total_bytes = (uint64_t)bytes;
  return HOIST_OK;
}

static hoist_status backend_start(const hoist_host* host, hoist_backend** backend,
                                  uint32_t* device_count, hoist_message* message) {
  hoist_backend settings = {.total_bytes = UINT64_C(1) << 30};
  for (uint32_t index = 0; index < host->option_count; ++index) {
    const hoist_status status = read_option(host, host->options[index], &settings, message);
    if (status != HOIST_OK) return status;
  }

  /* Open the driver here, with dlopen, so that the plugin loads on a machine that lacks it. */
  *device_count = vendor_device_count();
  if (*device_count == 0) return fail(message, HOIST_UNAVAILABLE, "the driver finds no device");

  *backend = malloc(sizeof **backend);
  if (*backend == NULL) return fail(message, HOIST_OUT_OF_MEMORY, "the host is out of memory");
  **backend = settings;
  return HOIST_OK;
}

static void backend_shutdown(hoist_backend* backend) { free(backend); }

/* ---- Devices ------------------------------------------------------------------------------- */

static hoist_status device_describe(hoist_backend* backend, uint32_t index, hoist_device_info* info,
                                    hoist_message* message) {
  (void)message;
  hoist_device_info ours = {
      .struct_size = info->struct_size,
      /* A simulated device is used only when asked for by name. Hardware drops that flag. */
      .flags = HOIST_DEVICE_SIMULATED | HOIST_DEVICE_OVERLAPS_COPIES,
      .total_bytes = backend->total_bytes,
      .max_allocation_bytes = backend->total_bytes,
      .max_binding_bytes = backend->total_bytes,
      .alignment = VENDOR_ALIGNMENT,
      .dtypes = 1U << HOIST_DTYPE_F32,
  };
  snprintf(ours.name, sizeof ours.name, "Template device %" PRIu32, index);

  /* [growth] The host's struct may be shorter or longer than ours. */
  memcpy(info, &ours, info->struct_size < sizeof ours ? info->struct_size : sizeof ours);
  return HOIST_OK;
}

static hoist_status device_open(hoist_backend* backend, uint32_t index, hoist_device** device,
                                hoist_message* message) {
  (void)index;
  *device = calloc(1, sizeof **device);
  if (*device == NULL) return fail(message, HOIST_OUT_OF_MEMORY, "the host is out of memory");
  (*device)->total_bytes = backend->total_bytes;
  pthread_mutex_init(&(*device)->mutex, NULL);
  return HOIST_OK;
}

static void device_close(hoist_device* device) {
  pthread_mutex_destroy(&device->mutex);
  free(device);
}

/* ---- Memory -------------------------------------------------------------------------------- */

static hoist_status memory_query(hoist_device* device, uint64_t* free_bytes,
                                 hoist_message* message) {
  (void)message;
  pthread_mutex_lock(&device->mutex);
  *free_bytes = device->total_bytes - device->used_bytes;
  pthread_mutex_unlock(&device->mutex);
  return HOIST_OK;
}

/* Hoist asks for a few large blocks and divides them itself, so this need not be fast. */
static hoist_status memory_allocate(hoist_device* device, uint64_t bytes, hoist_memory** memory,
                                    hoist_native* native, hoist_message* message) {
  hoist_memory* block = malloc(sizeof *block);
  if (block == NULL) return fail(message, HOIST_OUT_OF_MEMORY, "the host is out of memory");

  pthread_mutex_lock(&device->mutex);
  const uint64_t free_bytes = device->total_bytes - device->used_bytes;
  *block = (hoist_memory){bytes <= free_bytes ? vendor_allocate(bytes) : NULL, bytes};
  if (block->address != NULL) device->used_bytes += bytes;
  pthread_mutex_unlock(&device->mutex);

  if (block->address == NULL) {
    free(block);
    return fail(message, HOIST_OUT_OF_MEMORY,
                "cannot allocate %" PRIu64 " bytes, with %" PRIu64 " free", bytes, free_bytes);
  }
  *memory = block;
  /* What the application's kernels are given. On hardware, HOIST_NATIVE_DEVICE_POINTER. */
  *native = (hoist_native){HOIST_NATIVE_HOST_POINTER, block->address};
  return HOIST_OK;
}

static void memory_free(hoist_device* device, hoist_memory* memory) {
  vendor_free(memory->address);
  pthread_mutex_lock(&device->mutex);
  device->used_bytes -= memory->bytes;
  pthread_mutex_unlock(&device->mutex);
  free(memory);
}

/* ---- Copies. [blocking] The stream is null, and the copy has finished on return. ----------- */

static char* address_of(hoist_place place) { return place.memory->address + place.offset; }

/* [copy] Offsets and sizes have no alignment, and 0 bytes is allowed. */
static hoist_status copy(void* to, const void* from, uint64_t bytes, hoist_message* message) {
  const int error = bytes == 0 ? 0 : vendor_copy(to, from, bytes);
  return error == 0 ? HOIST_OK : fail(message, HOIST_FAILED, "vendor_copy gave error %d", error);
}

static hoist_status copy_to_device(hoist_device* device, hoist_stream* stream, hoist_place to,
                                   const void* from, uint64_t bytes, hoist_message* message) {
  (void)device, (void)stream;
  return copy(address_of(to), from, bytes, message);
}

static hoist_status copy_to_host(hoist_device* device, hoist_stream* stream, void* to,
                                 hoist_place from, uint64_t bytes, hoist_message* message) {
  (void)device, (void)stream;
  return copy(to, address_of(from), bytes, message);
}

static hoist_status copy_on_device(hoist_device* device, hoist_stream* stream, hoist_place to,
                                   hoist_place from, uint64_t bytes, hoist_message* message) {
  (void)device, (void)stream;
  return copy(address_of(to), address_of(from), bytes, message);
}

/* ---- The one exported symbol --------------------------------------------------------------- */

const hoist_plugin* hoist_plugin_entry(uint16_t abi_major, uint16_t abi_minor) {
  (void)abi_major, (void)abi_minor; /* the host compares versions itself */
  static const hoist_plugin table = {
      .struct_size = sizeof table,
      .abi_major = HOIST_ABI_MAJOR,
      .abi_minor = HOIST_ABI_MINOR,
      .name = "template",
      .flags = HOIST_PLUGIN_BLOCKING,
      .backend_start = backend_start,
      .backend_shutdown = backend_shutdown,
      .device_describe = device_describe,
      .device_open = device_open,
      .device_close = device_close,
      .memory_query = memory_query,
      .memory_allocate = memory_allocate,
      .memory_free = memory_free,
      .copy_to_device = copy_to_device,
      .copy_to_host = copy_to_host,
      .copy_on_device = copy_on_device,
  };
  return &table;
}
