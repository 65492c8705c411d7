/* The Hoist backend ABI: everything that passes between the core ("the host") and a plugin.
 *
 * A plugin is a shared object named libhoist-NAME.so that exports one symbol,
 * hoist_plugin_entry. It is loaded with local symbols and never unmapped.
 *
 * Rules that hold for every hook. The conformance suite names them by their tags.
 *
 * [threads]  Any hook may be called from any thread, also several at once on one device or
 *            stream. It leaves the calling thread's current vendor context as it found it.
 * [errors]   A hook that fails returns a status other than HOIST_OK, writes a NUL-terminated
 *            message, and leaves nothing behind for the host to release. No exception, signal
 *            or call to exit crosses the boundary.
 * [borrowed] Pointers passed to a hook are valid for that call only, unless the hook says more.
 * [growth]   A struct that begins with struct_size grows only at its end. Whoever provides the
 *            storage sets struct_size. The other side touches no more than that, and takes
 *            missing fields as zero. Only a different major version is refused.
 * [lifetime] The host releases what it was given, each thing before its parent, and only when no
 *            queued work uses it.
 * [lost]     After HOIST_DEVICE_LOST, hooks that queue work or wait on that device fail promptly
 *            with the same status. Hooks that release things still work.
 */
#ifndef HOIST_PLUGIN_H
#define HOIST_PLUGIN_H

/* NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HOIST_ABI_MAJOR 1
#define HOIST_ABI_MINOR 0

#define HOIST_PLUGIN_EXPORT __attribute__((visibility("default")))

/* ---- Status ------------------------------------------------------------------------------- */

typedef int32_t hoist_status;
enum {
  HOIST_OK = 0,
  HOIST_FAILED = 1,           /* anything not listed; the device is still usable */
  HOIST_INVALID_ARGUMENT = 2, /* a bad option, image or parameter */
  HOIST_OUT_OF_MEMORY = 3,    /* may succeed once memory is freed */
  HOIST_UNSUPPORTED = 4,      /* this device cannot do that */
  HOIST_UNAVAILABLE = 5,      /* no driver or no device */
  HOIST_DEVICE_LOST = 6       /* see [lost] */
};

/* Storage for the reason of a failure. Include the vendor's own name for the error. */
typedef struct hoist_message {
  char text[1024];
} hoist_message;

/* ---- Handles, each defined by the plugin -------------------------------------------------- */

typedef struct hoist_backend hoist_backend;
typedef struct hoist_device hoist_device;
typedef struct hoist_memory hoist_memory;
typedef struct hoist_stream hoist_stream;
typedef struct hoist_timestamp hoist_timestamp;
typedef struct hoist_module hoist_module;
typedef struct hoist_kernel hoist_kernel;

/* What an application's own kernels need in order to use a memory block or a stream. */
enum {
  HOIST_NATIVE_NONE = 0,
  HOIST_NATIVE_HOST_POINTER = 1,   /* for functions queued through HOIST_GROUP_HOST_CALL */
  HOIST_NATIVE_DEVICE_POINTER = 2, /* in the device's address space; offsets may be added */
  HOIST_NATIVE_CL_MEM = 3,
  HOIST_NATIVE_WGPU_BUFFER = 4,
  HOIST_NATIVE_CUDA_STREAM = 16,
  HOIST_NATIVE_HIP_STREAM = 17,
  HOIST_NATIVE_ZE_COMMAND_LIST = 18, /* an immediate list */
  HOIST_NATIVE_CL_QUEUE = 19,
  HOIST_NATIVE_WGPU_QUEUE = 20
};
typedef struct hoist_native {
  uint32_t kind;
  void* value;
} hoist_native;

/* A place in device memory. Offsets and sizes need no alignment unless a hook says so. */
typedef struct hoist_place {
  hoist_memory* memory;
  uint64_t offset;
} hoist_place;

typedef uint32_t hoist_dtype;
enum {
  HOIST_DTYPE_F32 = 0,
  HOIST_DTYPE_F16 = 1,
  HOIST_DTYPE_BF16 = 2,
  HOIST_DTYPE_F8_E4M3FN = 3,
  HOIST_DTYPE_F8_E5M2 = 4,
  HOIST_DTYPE_F64 = 5
};

/* ---- What the host offers ----------------------------------------------------------------- */

enum { HOIST_LOG_DEBUG = 0, HOIST_LOG_INFO = 1, HOIST_LOG_WARNING = 2, HOIST_LOG_ERROR = 3 };

enum {
  HOIST_QUANTITY_BYTES = 0,            /* "8GiB" */
  HOIST_QUANTITY_BYTES_PER_SECOND = 1, /* "500MB/s" */
  HOIST_QUANTITY_SECONDS = 2           /* "20us" */
};

typedef struct hoist_option {
  const char* key;
  const char* value;
} hoist_option;

/* Valid, with all that it points to, until backend_shutdown returns. */
typedef struct hoist_host {
  uint32_t struct_size;
  uint32_t option_count;
  const hoist_option* options; /* the config's [backends.NAME] table, as text */
  void* context;
  void (*log)(void* context, uint32_t level, const char* text);
  /* Reads a quantity by the same rules as the config file. */
  hoist_status (*quantity_parse)(void* context, uint32_t quantity, const char* text, double* value,
                                 hoist_message* message);
  uint32_t threads;      /* how many host threads one piece of work may keep busy */
  uint64_t memory_bytes; /* the RAM that this process may use, container limits included */
  /* Numbers kept from one process to the next, such as tuned launch shapes, under keys private to
   * the backend. Only hints: one may be lost or wrong, and is 0 if unknown. Both may be null. */
  uint64_t (*memo_read)(void* context, const char* key);
  void (*memo_write)(void* context, const char* key, uint64_t value);
} hoist_host;

/* ---- Devices ------------------------------------------------------------------------------ */

enum {
  /* Its memory comes out of the host's RAM. */
  HOIST_DEVICE_SHARES_HOST_MEMORY = 1 << 0,
  /* Any host thread may read and write its HOIST_NATIVE_HOST_POINTER memory, without a copy. */
  HOIST_DEVICE_HOST_ADDRESSABLE = 1 << 1,
  /* Copies on one stream run while another stream computes. */
  HOIST_DEVICE_OVERLAPS_COPIES = 1 << 2,
  /* Not hardware. Labelled so, and used only when asked for by name. */
  HOIST_DEVICE_SIMULATED = 1 << 3,
  /* A driver that runs on the host's processors. Chosen only when there is nothing else. */
  HOIST_DEVICE_SOFTWARE = 1 << 4
};

/* Zeroed by the host, apart from struct_size. Text is NUL-terminated UTF-8; empty if unknown. */
typedef struct hoist_device_info {
  uint32_t struct_size;
  uint32_t flags;
  char name[128];
  char architecture[64]; /* "8.9", "gfx1100" */
  char pci_address[16];  /* "0000:01:00.0" */
  uint8_t uuid[16];      /* all zero if unknown */
  uint64_t total_bytes;
  uint64_t max_allocation_bytes;
  uint64_t max_binding_bytes; /* the most that a kernel can address through one argument */
  uint64_t alignment;         /* a power of two; kernels want offsets to be multiples of it */
  uint64_t dtypes;            /* bit N set: the device computes in hoist_dtype N */
  /* Bytes a second from the host, if the link is known exactly; 0 has the host measure it. */
  uint64_t link_bandwidth;
  /* Devices of one backend with equal numbers can use each other's pinned memory... */
  uint32_t pin_domain;
  /* ...and can follow each other's streams. */
  uint32_t stream_domain;
} hoist_device_info;

enum { HOIST_STREAM_COMPUTE = 0, HOIST_STREAM_TRANSFER = 1 };

/* ---- The table of required hooks ---------------------------------------------------------- */

enum {
  /* [blocking] The backend has no streams, and leaves the five stream_* hooks null. A hook that
   * would queue work is given a null stream and returns when that work has finished. The host makes
   * streams of its own threads, and itself supplies the timing, occupy and, if memory is
   * HOIST_NATIVE_HOST_POINTER, host-call groups. Such a backend has no import group. */
  HOIST_PLUGIN_BLOCKING = 1 << 0,
  /* [single] Blocking, and every hook of an instance is called on one and the same thread. */
  HOIST_PLUGIN_SINGLE_THREADED = 1 << 1
};

typedef struct hoist_plugin {
  uint32_t struct_size;
  uint16_t abi_major;
  uint16_t abi_minor;
  const char* name; /* lower-case letters, digits and '_'; the NAME of the file */
  uint64_t flags;   /* HOIST_PLUGIN_* */

  /* [start] Makes an independent instance; a process may hold several. Without a driver or a
   * device, fails with HOIST_UNAVAILABLE and says which. An option that is unknown or wrong is
   * HOIST_INVALID_ARGUMENT. Prints nothing: text goes through host->log. */
  hoist_status (*backend_start)(const hoist_host* host, hoist_backend** backend,
                                uint32_t* device_count, hoist_message* message);
  /* The last call on an instance. Its threads have ended when this returns. */
  void (*backend_shutdown)(hoist_backend* backend);

  /* [describe] Cheap: takes no device memory and makes no context. */
  hoist_status (*device_describe)(hoist_backend* backend, uint32_t index, hoist_device_info* info,
                                  hoist_message* message);
  /* An index is open at most once at a time in an instance. */
  hoist_status (*device_open)(hoist_backend* backend, uint32_t index, hoist_device** device,
                              hoist_message* message);
  void (*device_close)(hoist_device* device);
  /* The hoist_group_* table with this id, valid until device_close, or null. May itself be null. */
  const void* (*device_group)(hoist_device* device, uint32_t id);

  /* [query] The driver's estimate of free memory; HOIST_UNSUPPORTED if it has none. */
  hoist_status (*memory_query)(hoist_device* device, uint64_t* free_bytes, hoist_message* message);
  /* [allocate] `bytes` is never 0. The block is aligned as described, usable at once on every
   * stream of the device, and not cleared. May block. */
  hoist_status (*memory_allocate)(hoist_device* device, uint64_t bytes, hoist_memory** memory,
                                  hoist_native* native, hoist_message* message);
  /* May block. The plugin may hold the block back for reuse if it has HOIST_GROUP_CACHE. */
  void (*memory_free)(hoist_device* device, hoist_memory* memory);

  /* [order] Work on one stream takes effect in the order queued, and starts without any further
   * call once it has been marked. `purpose` is a HOIST_STREAM_* hint: any stream takes any work. */
  hoist_status (*stream_create)(hoist_device* device, uint32_t purpose, hoist_stream** stream,
                                hoist_native* native, hoist_message* message);
  /* Waits for the stream's work first, unless it has failed. Streams that were told to follow it
   * may outlive it. */
  void (*stream_destroy)(hoist_device* device, hoist_stream* stream);
  /* [mark] Returns a tick greater than all before it. The stream reaches that tick when all that
   * was queued earlier, through its native handle too, has finished. Ticks start above 0. After
   * queued work has failed on a device that is not lost, it should still give one to wait for. */
  hoist_status (*stream_mark)(hoist_device* device, hoist_stream* stream, uint64_t* tick,
                              hoist_message* message);
  /* [wait] Blocks until the stream reaches `tick` or the timeout passes, without spinning for
   * long and without holding up other calls. Either way it returns HOIST_OK and the latest tick
   * reached, so a timeout of 0 only asks. Once queued work has failed, every wait for a tick not
   * reached before it fails, and the stream touches no host memory again. */
  hoist_status (*stream_wait)(hoist_device* device, hoist_stream* stream, uint64_t tick,
                              uint64_t timeout_ns, uint64_t* reached, hoist_message* message);
  /* [follow] Holds back later work on `stream` until `leader`, of the same stream domain, reaches
   * a tick that was already marked. Does not block. If the leader fails first, so does `stream`. */
  hoist_status (*stream_follow)(hoist_device* device, hoist_stream* stream, hoist_stream* leader,
                                uint64_t tick, hoist_message* message);

  /* [copy] Each queues a copy; 0 bytes is allowed. Ranges never overlap. Host memory stays valid
   * and untouched until a later tick is reached. A copy may block only if that memory is not
   * pinned. */
  hoist_status (*copy_to_device)(hoist_device* device, hoist_stream* stream, hoist_place to,
                                 const void* from, uint64_t bytes, hoist_message* message);
  hoist_status (*copy_to_host)(hoist_device* device, hoist_stream* stream, void* to,
                               hoist_place from, uint64_t bytes, hoist_message* message);
  hoist_status (*copy_on_device)(hoist_device* device, hoist_stream* stream, hoist_place to,
                                 hoist_place from, uint64_t bytes, hoist_message* message);
} hoist_plugin;

/* The one exported symbol. Given the host's version, returns a table that lives for ever. It does
 * nothing else: drivers are opened in backend_start. */
HOIST_PLUGIN_EXPORT const hoist_plugin* hoist_plugin_entry(uint16_t abi_major, uint16_t abi_minor);

/* ---- Optional groups ------------------------------------------------------------------------
 * Every hook of a group is required unless marked otherwise. A group that proves wrong is
 * superseded under a new id; ids are never reused. */

enum {
  HOIST_GROUP_PINNING = 1,
  HOIST_GROUP_REGISTRATION = 2,
  HOIST_GROUP_CACHE = 3,
  HOIST_GROUP_PEER = 4,
  HOIST_GROUP_UNIFIED = 5,
  HOIST_GROUP_IMPORT = 6,
  HOIST_GROUP_TIMING = 7,
  HOIST_GROUP_KERNELS = 8,
  HOIST_GROUP_CONVERT = 9,
  HOIST_GROUP_HOST_CALL = 10,
  HOIST_GROUP_OCCUPY = 11,
  HOIST_GROUP_STRIDED = 12,
  HOIST_GROUP_LOW_RANK = 13,
  HOIST_GROUP_DECODE = 14
};

/* [pin] Page-aligned host memory that the whole pin domain copies without blocking. `bytes` is
 * never 0. A failure leaves the device as usable as before. Both hooks may block. */
typedef struct hoist_group_pinning {
  uint32_t struct_size;
  hoist_status (*pinned_allocate)(hoist_device* device, uint64_t bytes, void** pointer,
                                  hoist_message* message);
  void (*pinned_free)(hoist_device* device, void* pointer);
} hoist_group_pinning;

/* [register] Pins the caller's own memory. A range that overlaps a registered one is
 * HOIST_INVALID_ARGUMENT. A failure leaves the device as usable as before. Both may block. */
enum { HOIST_REGISTER_READ_ONLY = 1 << 0 };
typedef struct hoist_group_registration {
  uint32_t struct_size;
  hoist_status (*range_register)(hoist_device* device, void* pointer, uint64_t bytes,
                                 uint32_t flags, hoist_message* message);
  void (*range_unregister)(hoist_device* device, void* pointer);
} hoist_group_registration;

/* [cache] Returns to the system all freed memory that plugin or driver hold back. May block. */
typedef struct hoist_group_cache {
  uint32_t struct_size;
  hoist_status (*cache_empty)(hoist_device* device, hoist_message* message);
} hoist_group_cache;

/* [peer] Copies between two devices of one backend instance, bypassing the host. */
typedef struct hoist_group_peer {
  uint32_t struct_size;
  /* Lets `device` read from `source`, one way, or is HOIST_UNSUPPORTED. May be repeated. */
  hoist_status (*peer_enable)(hoist_device* device, hoist_device* source, hoist_message* message);
  hoist_status (*peer_copy)(hoist_device* device, hoist_stream* stream, hoist_place to,
                            hoist_device* source, hoist_place from, uint64_t bytes,
                            hoist_message* message);
} hoist_group_peer;

/* [unified] Like memory_allocate, but the host too may use native->value as a pointer while no
 * queued work uses the block. Released by memory_free. */
typedef struct hoist_group_unified {
  uint32_t struct_size;
  hoist_status (*unified_allocate)(hoist_device* device, uint64_t bytes, hoist_memory** memory,
                                   hoist_native* native, hoist_message* message);
} hoist_group_unified;

/* [import] Wraps the application's own objects, which memory_free and stream_destroy then leave
 * alive. A null stream value is the vendor's default stream, where there is one. A native kind
 * that is not this backend's is HOIST_INVALID_ARGUMENT. Each import starts a new timeline, which
 * is how the host goes on with the native handle of a stream that has failed. */
typedef struct hoist_group_import {
  uint32_t struct_size;
  hoist_status (*memory_import)(hoist_device* device, hoist_native native, uint64_t bytes,
                                hoist_memory** memory, hoist_message* message);
  hoist_status (*stream_import)(hoist_device* device, hoist_native native, hoist_stream** stream,
                                hoist_message* message);
} hoist_group_import;

/* [timing] The device's own clock. */
typedef struct hoist_group_timing {
  uint32_t struct_size;
  hoist_status (*timestamp_record)(hoist_device* device, hoist_stream* stream,
                                   hoist_timestamp** timestamp, hoist_message* message);
  /* Called only after a tick marked later than both has been reached. */
  hoist_status (*timestamp_elapsed)(hoist_device* device, hoist_timestamp* from,
                                    hoist_timestamp* to, uint64_t* nanoseconds,
                                    hoist_message* message);
  void (*timestamp_free)(hoist_device* device, hoist_timestamp* timestamp);
} hoist_group_timing;

enum {
  HOIST_IMAGE_PTX = 1,
  HOIST_IMAGE_CUBIN = 2,
  HOIST_IMAGE_AMD_CODE_OBJECT = 3,
  HOIST_IMAGE_HIP_SOURCE = 4,
  HOIST_IMAGE_SPIRV = 5,
  HOIST_IMAGE_OPENCL_C = 6,
  HOIST_IMAGE_WGSL = 7
};

/* A place in memory if place.memory is set; otherwise `value_bytes` bytes passed by value. */
typedef struct hoist_argument {
  hoist_place place;
  const void* value;
  uint64_t value_bytes;
} hoist_argument;

typedef struct hoist_launch {
  uint32_t struct_size;
  uint32_t groups[3];     /* how many work groups (blocks) */
  uint32_t group_size[3]; /* how many items (threads) in each */
  uint32_t shared_bytes;  /* dynamic shared memory for each group */
  uint32_t argument_count;
  const hoist_argument* arguments;
} hoist_launch;

/* [kernels] The application's device code. */
typedef struct hoist_group_kernels {
  uint32_t struct_size;
  /* Text needs no final NUL. A format that is not this backend's is HOIST_UNSUPPORTED; an image
   * that does not build is HOIST_INVALID_ARGUMENT, with the compiler's words. May block. */
  hoist_status (*module_load)(hoist_device* device, uint32_t format, const void* image,
                              uint64_t bytes, hoist_module** module, hoist_message* message);
  void (*module_unload)(hoist_device* device, hoist_module* module);
  /* The module owns the kernel. An unknown name is HOIST_INVALID_ARGUMENT. */
  hoist_status (*kernel_find)(hoist_device* device, hoist_module* module, const char* name,
                              hoist_kernel** kernel, hoist_message* message);
  hoist_status (*kernel_launch)(hoist_device* device, hoist_stream* stream, hoist_kernel* kernel,
                                const hoist_launch* launch, hoist_message* message);
} hoist_group_kernels;

/* to[i] = round(f32(from[i]) * scale): to nearest, ties to even, subnormals kept, NaN stays NaN.
 * f16 and bf16 overflow to infinity. fp8 saturates; infinity stays in e5m2 and saturates in e4m3fn.
 * Offsets are multiples of the element sizes, and the ranges do not overlap. */
typedef struct hoist_conversion {
  uint32_t struct_size;
  hoist_dtype to_dtype;
  hoist_dtype from_dtype;
  float scale;
  hoist_place to;
  hoist_place from;
  uint64_t count;
} hoist_conversion;

/* [convert] Conversion on the device, so that weights cross the link narrow. */
typedef struct hoist_group_convert {
  uint32_t struct_size;
  /* Gets a pair ready, which may block, or says why the host must convert it instead. */
  hoist_status (*convert_prepare)(hoist_device* device, hoist_dtype to, hoist_dtype from,
                                  hoist_message* message);
  hoist_status (*convert_run)(hoist_device* device, hoist_stream* stream,
                              const hoist_conversion* conversion, hoist_message* message);
} hoist_group_convert;

/* [call] For devices whose kernels are host functions. After HOIST_OK, `function` is called
 * exactly once, in stream order, with `run` 0 if the stream has failed and it should only clean
 * up. It may call any hook that does not wait for its own stream. */
typedef struct hoist_group_host_call {
  uint32_t struct_size;
  hoist_status (*stream_call)(hoist_device* device, hoist_stream* stream,
                              void (*function)(void* argument, int32_t run), void* argument,
                              hoist_message* message);
} hoist_group_host_call;

/* [occupy] Queues work that only takes time, to stand in for kernels in a rehearsal. */
typedef struct hoist_group_occupy {
  uint32_t struct_size;
  hoist_status (*stream_occupy)(hoist_device* device, hoist_stream* stream, uint64_t nanoseconds,
                                hoist_message* message);
} hoist_group_occupy;

/* `count` rows of `bytes` bytes. A pitch is the distance from the start of one row to the start of
 * the next, and is at least `bytes`. The last row needs no room beyond its own bytes. */
typedef struct hoist_rows {
  uint64_t count;
  uint64_t bytes;
  uint64_t to_pitch;
  uint64_t from_pitch;
} hoist_rows;

/* [strided] As [copy], row by row. What lies between the rows is left alone, and no row overlaps
 * another. Any pitch and any count work: the plugin hides its driver's limits. */
typedef struct hoist_group_strided {
  uint32_t struct_size;
  hoist_status (*rows_to_device)(hoist_device* device, hoist_stream* stream, hoist_place to,
                                 const void* from, hoist_rows rows, hoist_message* message);
  hoist_status (*rows_to_host)(hoist_device* device, hoist_stream* stream, void* to,
                               hoist_place from, hoist_rows rows, hoist_message* message);
  hoist_status (*rows_on_device)(hoist_device* device, hoist_stream* stream, hoist_place to,
                                 hoist_place from, hoist_rows rows, hoist_message* message);
} hoist_group_strided;

/* In place, weight[i][j] = round(f32(weight[i][j]) + sum), rounded as a conversion is. The sum
 * starts at 0 and takes sum = fma(up[i][r], down[r][j], sum) for r in rising order, so that host
 * and device give the same bits. All is row-major, and offsets are multiples of the element sizes.
 * Nothing is done if rows, columns or rank is 0. */
typedef struct hoist_low_rank {
  uint32_t struct_size;
  hoist_dtype dtype;  /* of the weight: f32, f16 or bf16 */
  hoist_place weight; /* rows x columns */
  hoist_place up;     /* rows x rank, f32, already scaled */
  hoist_place down;   /* rank x columns, f32 */
  uint64_t rows;
  uint64_t columns;
  uint64_t rank;
} hoist_low_rank;

/* [lowrank] Adds an adapter to a weight on the device, so that only its factors cross the link. */
typedef struct hoist_group_low_rank {
  uint32_t struct_size;
  /* Gets a dtype ready, which may block, or says why the host must add instead. */
  hoist_status (*low_rank_prepare)(hoist_device* device, hoist_dtype dtype, hoist_message* message);
  hoist_status (*low_rank_add)(hoist_device* device, hoist_stream* stream,
                               const hoist_low_rank* update, hoist_message* message);
} hoist_group_low_rank;

/* One tensor of a packed weight. Absent if `bytes` is 0. */
typedef struct hoist_part {
  hoist_place place;
  uint64_t bytes;
} hoist_part;

/* Writes a packed weight out as rows x columns elements, row-major and without padding. Each is
 * worked out in f32 and then rounded as a conversion is. The parts are as checkpoints store them:
 *
 *   layout                          scales[0]                          scales[1]
 *   float8_e4m3fn, float8_e5m2,     f32: one, or one for each row;
 *   int8_tensorwise                 1 if absent
 *   mxfp8                           e8m0 for each 32, swizzled
 *   nvfp4                           e4m3fn for each 16, swizzled       f32: one
 *   q8_0, q4_k and the like (GGUF)  absent: they are in the blocks
 *
 * The offsets of `to` and of f32 scales are multiples of their element sizes, and f32 scales are
 * finite. Parts too small for the shape are HOIST_INVALID_ARGUMENT. Nothing is done if rows or
 * columns is 0. */
typedef struct hoist_decoding {
  uint32_t struct_size;
  hoist_dtype to_dtype; /* f32, f16 or bf16 */
  const char* layout;
  hoist_place to;
  hoist_part data;
  hoist_part scales[2];
  uint64_t rows;
  uint64_t columns;
} hoist_decoding;

/* [decode] Decoding on the device, so that quantized weights cross the link and are held packed. */
typedef struct hoist_group_decode {
  uint32_t struct_size;
  /* Gets a layout ready, which may block, or is HOIST_UNSUPPORTED if the host must decode it. */
  hoist_status (*decode_prepare)(hoist_device* device, const char* layout, hoist_dtype to,
                                 hoist_message* message);
  hoist_status (*decode_run)(hoist_device* device, hoist_stream* stream,
                             const hoist_decoding* decoding, hoist_message* message);
} hoist_group_decode;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming) */

#endif
