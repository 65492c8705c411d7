/* Hoist for hosts in C99, and for any language that can call C. docs/embedding.md is the guide.
 *
 * All names begin with hoistrt_, so this header can be included beside plugin.h and dlpack.h. It
 * needs neither. These rules hold for every function.
 *
 * [errors]   A function that fails returns a status other than HOISTRT_OK, writes `message`, and
 *            sets the handle that it was to make to null. No exception crosses the boundary.
 * [null]     A null argument, `message` too, is HOISTRT_INVALID_ARGUMENT. But null `options`
 *            are the defaults, an array of no elements may be null, and destroying null does
 *            nothing.
 * [threads]  Any thread may use any handle, and several at once, until one of them destroys it.
 * [blocking] A function waits for no device, file or operation unless it says so. The first use of
 *            a device starts its driver.
 * [borrowed] What is passed in is needed for that call only, unless the function says more. Text
 *            and arrays that come out last as long as the handle that was asked. Text ends in NUL.
 * [lifetime] The host destroys each handle that it was given, once, in any order. Those that
 *            outlive their runtime keep their memory, but the runtime takes no more work.
 * [growth]   A struct that begins with struct_size grows only at its end. The host zeroes it and
 *            sets struct_size, and zero is every field's default. A field or flag that is set but
 *            newer than the library is HOISTRT_UNSUPPORTED. In an array, all have the same
 *            struct_size, which is the distance between them. Other structs never change.
 * [lists]    A function that takes an index is HOISTRT_NOT_FOUND past the last one.
 */
#ifndef HOISTRT_H
#define HOISTRT_H

/* NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming): this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HOISTRT_API __attribute__((visibility("default")))

#define HOISTRT_ABI_MAJOR 1
#define HOISTRT_ABI_MINOR 0

/* The library's major version times 65536, plus its minor one. A minor version only adds. */
HOISTRT_API uint32_t hoistrt_version(void);

/* ---- Status ------------------------------------------------------------------------------- */

/* Take a status that is not listed here for HOISTRT_FAILED. */
typedef int32_t hoistrt_status;
enum {
  HOISTRT_OK = 0,
  HOISTRT_FAILED = 1, /* anything not listed */
  HOISTRT_INVALID_ARGUMENT = 2,
  HOISTRT_OUT_OF_MEMORY = 3, /* may succeed once memory is freed */
  HOISTRT_UNSUPPORTED = 4,
  HOISTRT_NOT_FOUND = 5, /* no such file, device, model, group or weight */
  HOISTRT_DEVICE_LOST = 6,
  HOISTRT_BAD_CONFIG = 7,
  HOISTRT_BAD_FILE = 8,
  HOISTRT_BUDGET_TOO_SMALL = 9, /* can never succeed within the budget */
  HOISTRT_IO = 10,              /* a read failed after the file was opened */
  HOISTRT_CANCELLED = 11,
  HOISTRT_TIMED_OUT = 12
};

/* Storage for words that are fit to show to a user. What does not fit ends in "...". */
typedef struct hoistrt_message {
  char text[2048];
} hoistrt_message;

/* A timeout that never passes. One of 0 only asks. */
#define HOISTRT_FOREVER UINT64_MAX

/* ---- Handles and values ------------------------------------------------------------------- */

typedef struct hoistrt_runtime hoistrt_runtime;
typedef struct hoistrt_device hoistrt_device;
typedef struct hoistrt_stream hoistrt_stream;
typedef struct hoistrt_buffer hoistrt_buffer;
typedef struct hoistrt_operation hoistrt_operation;
typedef struct hoistrt_adapter hoistrt_adapter;
typedef struct hoistrt_model hoistrt_model;
typedef struct hoistrt_lease hoistrt_lease;

/* A vendor's own handle, for the host's kernels. The kinds have the values of plugin.h. */
enum {
  HOISTRT_NATIVE_NONE = 0,
  HOISTRT_NATIVE_HOST_POINTER = 1, /* for functions given to hoistrt_stream_run */
  HOISTRT_NATIVE_DEVICE_POINTER = 2,
  HOISTRT_NATIVE_CL_MEM = 3,
  HOISTRT_NATIVE_WGPU_BUFFER = 4,
  HOISTRT_NATIVE_CUDA_STREAM = 16,
  HOISTRT_NATIVE_HIP_STREAM = 17,
  HOISTRT_NATIVE_ZE_COMMAND_LIST = 18,
  HOISTRT_NATIVE_CL_QUEUE = 19,
  HOISTRT_NATIVE_WGPU_QUEUE = 20
};
typedef struct hoistrt_native {
  uint32_t kind;
  void* value;
  uint64_t offset; /* where a buffer starts within a handle; Hoist's pointers include it already */
} hoistrt_native;

/* DLPack's DLTensor, byte for byte: memcpy turns either into the other. The constants are those of
 * DLDeviceType and DLDataTypeCode that are needed most, and the others apply too. */
enum { HOISTRT_DL_CPU = 1, HOISTRT_DL_CUDA = 2, HOISTRT_DL_OPENCL = 4, HOISTRT_DL_ROCM = 10 };
enum { HOISTRT_DL_INT = 0, HOISTRT_DL_UINT = 1, HOISTRT_DL_FLOAT = 2, HOISTRT_DL_BFLOAT = 4 };
typedef struct hoistrt_tensor {
  void* data; /* a pointer, or a native handle such as a cl_mem */
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  uint8_t dtype_code;
  uint8_t dtype_bits;
  uint16_t dtype_lanes;
  const int64_t* shape;
  const int64_t* strides; /* in elements; the host may leave it null for dense and row-major */
  uint64_t byte_offset;   /* from `data` to the first element */
} hoistrt_tensor;

/* A tensor, and the buffer that it lies within. Without one, it is in the host's memory. */
typedef struct hoistrt_view {
  const hoistrt_buffer* buffer;
  hoistrt_tensor tensor;
} hoistrt_view;

/* `bytes` bytes, from `offset` into either a buffer or the host's memory. The other is null. */
typedef struct hoistrt_region {
  const hoistrt_buffer* buffer;
  void* host;
  uint64_t offset;
  uint64_t bytes;
} hoistrt_region;

/* Work of the host's. `call` runs once at most, on any thread, and must not unwind. To fail, it
 * returns a status and writes the message. `release` may be null. Otherwise it runs exactly once,
 * on any thread: after `call`, or in its place if the work is cancelled or was refused. It
 * may destroy handles, but must not wait for Hoist. */
typedef struct hoistrt_function {
  void* context;
  hoistrt_status (*call)(void* context, hoistrt_message* message);
  void (*release)(void* context);
} hoistrt_function;

/* ---- Runtime, logging and plugins --------------------------------------------------------- */

enum {
  HOISTRT_LOG_DEBUG = 0,
  HOISTRT_LOG_INFO = 1,
  HOISTRT_LOG_WARNING = 2,
  HOISTRT_LOG_ERROR = 3
};

/* Ignore the machine's and the user's config files, and HOIST_* variables. */
enum { HOISTRT_RUNTIME_ISOLATED = 1 << 0 };

typedef struct hoistrt_runtime_options {
  uint32_t struct_size;
  uint32_t flags;
  const char* config_file; /* read in place of $HOIST_CONFIG */
  const char* config_text; /* TOML, which wins over all else */
  /* Takes the place of standard error, from `logging.level` up. It is called with one line at a
   * time, in order, on a thread of Hoist's, until hoistrt_runtime_destroy returns. */
  void (*log)(void* context, uint32_t level, const char* text);
  void* log_context;
  /* Called once, on any thread, when a runtime that was made has been destroyed and all of its work
   * has ended. It must not unwind. */
  void (*on_destroyed)(void* context);
  void* on_destroyed_context;
} hoistrt_runtime_options;

/* Reads the config. Runtimes are independent of one another. */
HOISTRT_API hoistrt_status hoistrt_runtime_create(const hoistrt_runtime_options* options,
                                                  hoistrt_runtime** runtime,
                                                  hoistrt_message* message);
/* Cancels the operations that have not started, and waits for the rest and for the log. Within a
 * hoistrt_function it waits only for the log, and a new thread does the rest: on_destroyed tells
 * when. */
HOISTRT_API void hoistrt_runtime_destroy(hoistrt_runtime* runtime);

enum { HOISTRT_PLUGIN_LOADED = 0, HOISTRT_PLUGIN_UNAVAILABLE = 1, HOISTRT_PLUGIN_REJECTED = 2 };

typedef struct hoistrt_plugin_info {
  uint32_t struct_size;
  uint32_t status; /* HOISTRT_PLUGIN_*; unavailable is without its driver or a device */
  const char* name;
  const char* path;
  const char* reason; /* empty if loaded */
} hoistrt_plugin_info;

/* Both block while backends start. A file that is rejected is HOISTRT_BAD_FILE. */
HOISTRT_API hoistrt_status hoistrt_plugin_add(const hoistrt_runtime* runtime, const char* path,
                                              hoistrt_message* message);
HOISTRT_API hoistrt_status hoistrt_plugin_at(const hoistrt_runtime* runtime, uint32_t index,
                                             hoistrt_plugin_info* info, hoistrt_message* message);

/* ---- Devices and memory ------------------------------------------------------------------- */

enum {
  HOISTRT_DEVICE_SHARES_HOST_MEMORY = 1 << 0,
  HOISTRT_DEVICE_HOST_ADDRESSABLE = 1 << 1, /* any host thread may use its pointers */
  HOISTRT_DEVICE_OVERLAPS_COPIES = 1 << 2,
  HOISTRT_DEVICE_SIMULATED = 1 << 3,
  HOISTRT_DEVICE_SOFTWARE = 1 << 4 /* an accelerator's API, run by the host's processors */
};

typedef struct hoistrt_device_info {
  uint32_t struct_size;
  uint32_t flags;
  const char* id; /* "cuda:0" */
  const char* backend;
  const char* name;
  const char* architecture; /* empty if unknown, like the next two */
  const char* pci_address;
  const char* uuid;
  uint64_t total_bytes;
  uint64_t max_allocation_bytes;
  uint64_t alignment; /* of buffers and weights */
} hoistrt_device_info;

typedef struct hoistrt_memory_stats {
  uint32_t struct_size;
  uint32_t flags; /* none yet */
  uint64_t free_bytes;
  uint64_t budget_bytes;
  uint64_t reserved_bytes; /* taken from the driver, which is what the budget limits */
  uint64_t peak_bytes;     /* the most that was ever reserved */
  uint64_t active_bytes;   /* in buffers and weights */
} hoistrt_memory_stats;

/* By id, such as "cuda:1", "cuda:UUID", "cpu" or "auto" for the best; or by index, best first.
 * Both block while backends start. */
HOISTRT_API hoistrt_status hoistrt_device_find(const hoistrt_runtime* runtime, const char* id,
                                               hoistrt_device** device, hoistrt_message* message);
HOISTRT_API hoistrt_status hoistrt_device_at(const hoistrt_runtime* runtime, uint32_t index,
                                             hoistrt_device** device, hoistrt_message* message);
HOISTRT_API void hoistrt_device_destroy(hoistrt_device* device);

HOISTRT_API hoistrt_status hoistrt_device_describe(const hoistrt_device* device,
                                                   hoistrt_device_info* info,
                                                   hoistrt_message* message);
HOISTRT_API hoistrt_status hoistrt_device_memory(const hoistrt_device* device,
                                                 hoistrt_memory_stats* stats,
                                                 hoistrt_message* message);
/* Evicts weights to get below it, or fails and keeps the old budget. Waits for their readers. More
 * than the device has is cut, with a warning. */
HOISTRT_API hoistrt_status hoistrt_device_set_budget(const hoistrt_device* device, uint64_t bytes,
                                                     hoistrt_message* message);
/* Gives that much back to the driver if it can, for the host's own allocator. Waits likewise. */
HOISTRT_API hoistrt_status hoistrt_device_reclaim(const hoistrt_device* device, uint64_t bytes,
                                                  uint64_t* reclaimed_bytes,
                                                  hoistrt_message* message);

/* ---- Streams ------------------------------------------------------------------------------ */

typedef struct hoistrt_stream_options {
  uint32_t struct_size;
  uint32_t flags; /* none yet */
} hoistrt_stream_options;

/* The device's compute stream, which all such handles share; a new stream; or the host's own, which
 * must outlive the runtime and its handles. A null native value is the vendor's default stream. */
HOISTRT_API hoistrt_status hoistrt_stream_default(const hoistrt_device* device,
                                                  hoistrt_stream** stream,
                                                  hoistrt_message* message);
HOISTRT_API hoistrt_status hoistrt_stream_create(const hoistrt_device* device,
                                                 const hoistrt_stream_options* options,
                                                 hoistrt_stream** stream, hoistrt_message* message);
HOISTRT_API hoistrt_status hoistrt_stream_import(const hoistrt_device* device,
                                                 const hoistrt_native* native,
                                                 hoistrt_stream** stream, hoistrt_message* message);
/* May wait for what the stream holds. */
HOISTRT_API void hoistrt_stream_destroy(hoistrt_stream* stream);

HOISTRT_API hoistrt_status hoistrt_stream_native(const hoistrt_stream* stream,
                                                 hoistrt_native* native, hoistrt_message* message);
/* Queues a kernel on a device whose memory is HOISTRT_NATIVE_HOST_POINTER. It must not wait for
 * Hoist. Its failure is that of the operation that queued it, or else of the next synchronize. */
HOISTRT_API hoistrt_status hoistrt_stream_run(const hoistrt_stream* stream,
                                              const hoistrt_function* kernel,
                                              hoistrt_message* message);
/* Keeps a buffer from reuse until what is queued now has finished, so that it can be destroyed. */
HOISTRT_API hoistrt_status hoistrt_stream_keep(const hoistrt_stream* stream,
                                               const hoistrt_buffer* buffer,
                                               hoistrt_message* message);
/* Waits for all that has been queued, through the native handle too. */
HOISTRT_API hoistrt_status hoistrt_stream_synchronize(const hoistrt_stream* stream,
                                                      hoistrt_message* message);

/* ---- Buffers ------------------------------------------------------------------------------ */

typedef struct hoistrt_buffer_options {
  uint32_t struct_size;
  uint32_t flags; /* none yet */
  /* The buffer is ready for work that is queued on this stream from now on, and may be destroyed as
   * soon as its last work there has been queued. By default, any stream may use it at once. */
  const hoistrt_stream* stream;
} hoistrt_buffer_options;

/* Memory within the budget. To make room, it may evict weights and wait for their readers. */
HOISTRT_API hoistrt_status hoistrt_buffer_allocate(const hoistrt_device* device, uint64_t bytes,
                                                   const hoistrt_buffer_options* options,
                                                   hoistrt_buffer** buffer,
                                                   hoistrt_message* message);
/* The host's own memory, outside the budget. It must outlive the handle and all work on it. */
HOISTRT_API hoistrt_status hoistrt_buffer_import(const hoistrt_device* device,
                                                 const hoistrt_native* native, uint64_t bytes,
                                                 hoistrt_buffer** buffer, hoistrt_message* message);
/* Operations that name a buffer keep its memory. The host's kernels need hoistrt_stream_keep. */
HOISTRT_API void hoistrt_buffer_destroy(hoistrt_buffer* buffer);

HOISTRT_API hoistrt_status hoistrt_buffer_native(const hoistrt_buffer* buffer,
                                                 hoistrt_native* native, hoistrt_message* message);
/* All of it, as one row of bytes. Change dtype, shape, strides and offset to see other elements. */
HOISTRT_API hoistrt_status hoistrt_buffer_view(const hoistrt_buffer* buffer, hoistrt_view* view,
                                               hoistrt_message* message);

/* Hands a view of a buffer or a weight to another library, by DLPack 1. The memory stays, inside
 * its budget, until the tensor's deleter is called. That counts as destroying the buffer, or as
 * ending the lease, which is extended until then. */
struct DLManagedTensorVersioned;
HOISTRT_API hoistrt_status hoistrt_view_export(const hoistrt_view* view,
                                               struct DLManagedTensorVersioned** tensor,
                                               hoistrt_message* message);

/* ---- Operations and transfers ----------------------------------------------------------------
 * An operation ends exactly once, whether or not its handle is kept: done, failed or cancelled.
 * What depends on one that was not done ends as that did. Host memory that it names must stay
 * valid until it has ended. Making one blocks only at `scheduler.queue_limit`, and to measure a
 * link for its first copy. */

typedef struct hoistrt_operation_options {
  uint32_t struct_size;
  int32_t priority; /* -128 to 127, added to the usual 128; the highest that is ready goes first */
  const hoistrt_operation* const* after;
  uint64_t after_count;
  /* It also goes after earlier operations that write what it reads, or use what it writes. A copy
   * declares its two ends by itself. */
  const hoistrt_region* reads;
  uint64_t read_count;
  const hoistrt_region* writes;
  uint64_t write_count;
} hoistrt_operation_options;

/* Runs a function on a host thread. */
HOISTRT_API hoistrt_status hoistrt_operation_submit(const hoistrt_runtime* runtime,
                                                    const hoistrt_function* work,
                                                    const hoistrt_operation_options* options,
                                                    hoistrt_operation** operation,
                                                    hoistrt_message* message);
/* Calls a function that queues work on the device's default stream. It is done when that is. */
HOISTRT_API hoistrt_status hoistrt_operation_submit_to(const hoistrt_runtime* runtime,
                                                       const hoistrt_device* device,
                                                       const hoistrt_function* issue,
                                                       const hoistrt_operation_options* options,
                                                       hoistrt_operation** operation,
                                                       hoistrt_message* message);
/* Ends when the stream has finished what it holds now, so that others can go after that. */
HOISTRT_API hoistrt_status hoistrt_operation_record(const hoistrt_runtime* runtime,
                                                    const hoistrt_stream* stream,
                                                    hoistrt_operation** operation,
                                                    hoistrt_message* message);
/* Copies between regions of one size, on any devices or the host, by the best route. */
HOISTRT_API hoistrt_status hoistrt_operation_copy(const hoistrt_runtime* runtime,
                                                  const hoistrt_region* from,
                                                  const hoistrt_region* to,
                                                  const hoistrt_operation_options* options,
                                                  hoistrt_operation** operation,
                                                  hoistrt_message* message);
/* The same between views of one shape, which may differ in strides and floating-point dtype. */
HOISTRT_API hoistrt_status hoistrt_operation_copy_view(const hoistrt_runtime* runtime,
                                                       const hoistrt_view* from,
                                                       const hoistrt_view* to,
                                                       const hoistrt_operation_options* options,
                                                       hoistrt_operation** operation,
                                                       hoistrt_message* message);
/* Neither waits for it nor cancels it. */
HOISTRT_API void hoistrt_operation_destroy(hoistrt_operation* operation);

/* Waits until it has ended and its function is released, and returns its own status and message.
 * Only after HOISTRT_TIMED_OUT, which no operation ends with, is it still under way. */
HOISTRT_API hoistrt_status hoistrt_operation_wait(const hoistrt_operation* operation,
                                                  uint64_t timeout_ns, hoistrt_message* message);
/* Gives 0, and does nothing, if it has already started. */
HOISTRT_API hoistrt_status hoistrt_operation_cancel(const hoistrt_operation* operation,
                                                    uint32_t* is_cancelled,
                                                    hoistrt_message* message);

/* ---- Models and patches ----------------------------------------------------------------------
 * Dtypes and roles go by their names in the config: "f16", "q8_0"; "main", "text_encoder". */

/* Tensors that are used together, and therefore leased and moved together. */
typedef struct hoistrt_group {
  uint32_t struct_size;
  uint32_t flags; /* none yet */
  const char* name;
  const char* const* tensors;
  uint64_t tensor_count;
} hoistrt_group;

/* Reads the headers of a LoRA or a delta, which is a checkpoint or a PEFT folder. Open each once:
 * clones share the weights that they patch with the same adapters at the same strengths. */
HOISTRT_API hoistrt_status hoistrt_adapter_open(const char* path, hoistrt_adapter** adapter,
                                                hoistrt_message* message);
HOISTRT_API void hoistrt_adapter_destroy(hoistrt_adapter* adapter);

typedef struct hoistrt_patch {
  uint32_t struct_size;
  float strength; /* 1 applies it as trained, and 0 not at all */
  const hoistrt_adapter* adapter;
} hoistrt_patch;

enum {
  HOISTRT_MODEL_STAYS = 1 << 0, /* never evicted to make room */
  HOISTRT_MODEL_FULL = 1 << 1   /* loading fails unless all of it can be resident */
};

typedef struct hoistrt_model_options {
  uint32_t struct_size;
  int32_t priority; /* as an operation's; lower ones are evicted first */
  uint64_t flags;
  const char* path; /* a safetensors or GGUF file, a shard index, or a folder that holds one */
  /* For messages. Without a path it is the config's [models.NAME], whose settings win. */
  const char* name;
  const hoistrt_device* device; /* by default, where the policy puts a model of its role */
  const char* role;
  const char* dtype;           /* what leases give weights as, or "auto"; by default, as stored */
  uint64_t memory;             /* the most that it may reserve, besides the device's own budget */
  const hoistrt_group* groups; /* by default, one for each layer */
  uint64_t group_count;
  const hoistrt_patch* patches;
  uint64_t patch_count;
} hoistrt_model_options;

typedef struct hoistrt_model_info {
  uint32_t struct_size;
  uint32_t flags;            /* none yet */
  const char* device;        /* its id */
  const char* dtype;         /* empty for as stored */
  const char* const* groups; /* the order in which a pass is first expected to lease them */
  uint64_t group_count;
  const char* const* unmatched_keys; /* of its patches, which name no weight */
  uint64_t unmatched_key_count;
  uint64_t model_bytes;
  uint64_t resident_bytes;
  uint64_t reserved_bytes; /* all that it takes of the device's budget */
  uint64_t bytes_moved;    /* to the device, so far */
} hoistrt_model_info;

/* Reads the headers, plans, evicts what it must and waits for the readers of that. It returns
 * while the weights are on their way. A group whose name holds a NUL is HOISTRT_UNSUPPORTED. */
HOISTRT_API hoistrt_status hoistrt_model_load(const hoistrt_runtime* runtime,
                                              const hoistrt_model_options* options,
                                              hoistrt_model** model, hoistrt_message* message);
/* A clone that shares the base weights, with these patches in place of any that the model has. */
HOISTRT_API hoistrt_status hoistrt_model_patch(const hoistrt_model* model,
                                               const hoistrt_patch* patches, uint64_t patch_count,
                                               hoistrt_model** clone, hoistrt_message* message);
/* Its memory is freed after its last clone, lease and export, which may wait for its readers. */
HOISTRT_API void hoistrt_model_destroy(hoistrt_model* model);

HOISTRT_API hoistrt_status hoistrt_model_describe(const hoistrt_model* model,
                                                  hoistrt_model_info* info,
                                                  hoistrt_message* message);
/* Frees all but what is leased, waiting for its readers. The next lease brings it back. */
HOISTRT_API hoistrt_status hoistrt_model_unload(const hoistrt_model* model,
                                                hoistrt_message* message);

/* ---- Leases ----------------------------------------------------------------------------------
 * The right to read a group's weights in work that is queued on a stream before the lease ends.
 * They are there for that stream, and for the host only once it has synchronized the stream. */

enum {
  /* Later leases find it at the same address, until the model is evicted or planned anew. */
  HOISTRT_WEIGHT_RESIDENT = 1 << 0,
  HOISTRT_WEIGHT_PATCHED = 1 << 1
};

/* All that it points to is the lease's, the buffer too, and is only to be read. */
typedef struct hoistrt_weight {
  uint32_t struct_size;
  uint32_t flags;
  const char* name; /* with escapes such as \x00, if it holds a NUL */
  const char* dtype;
  uint64_t bytes;
  hoistrt_view view; /* dense and row-major; GGUF's blocks, which DLPack lacks, are rows of bytes */
} hoistrt_weight;

typedef struct hoistrt_lease_options {
  uint32_t struct_size;
  uint32_t flags; /* none yet */
} hoistrt_lease_options;

/* Waits until the group is on its way, and makes the stream wait for the rest. Leases may nest. One
 * that has no room evicts, then waits for those that other threads took, or else fails. */
HOISTRT_API hoistrt_status hoistrt_lease_create(const hoistrt_model* model, const char* group,
                                                const hoistrt_stream* stream, uint64_t timeout_ns,
                                                const hoistrt_lease_options* options,
                                                hoistrt_lease** lease, hoistrt_message* message);
/* Ends it. Do so as soon as the work is queued. */
HOISTRT_API void hoistrt_lease_destroy(hoistrt_lease* lease);

/* Extends it to work that is queued from now on in another stream of the device. */
HOISTRT_API hoistrt_status hoistrt_lease_use_on(const hoistrt_lease* lease,
                                                const hoistrt_stream* stream,
                                                hoistrt_message* message);
/* By its full name, or by what follows the group's name and a dot; or by index. A packed weight may
 * be decoded on the stream now, so ask before queuing the work that reads it. */
HOISTRT_API hoistrt_status hoistrt_weight_find(const hoistrt_lease* lease, const char* name,
                                               hoistrt_weight* weight, hoistrt_message* message);
HOISTRT_API hoistrt_status hoistrt_weight_at(const hoistrt_lease* lease, uint32_t index,
                                             hoistrt_weight* weight, hoistrt_message* message);

/* ---- Policy ------------------------------------------------------------------------------- */

typedef struct hoistrt_policy_question {
  uint32_t struct_size;
  uint32_t flags; /* none yet */
  const char* role;
  const char* requested; /* a dtype to keep the weights in, if the policy allows it */
  uint64_t parameters;
} hoistrt_policy_question;

enum {
  HOISTRT_POLICY_RUNS_ON_HOST = 1 << 0, /* better on the CPU than on this device */
  HOISTRT_POLICY_FP8_COMPUTE = 1 << 1,
  HOISTRT_POLICY_TF32 = 1 << 2
};

typedef struct hoistrt_policy_answer {
  uint32_t struct_size;
  uint32_t flags;
  const char* weight_dtype; /* both last for ever */
  const char* compute_dtype;
  hoistrt_message reasons; /* a line for each */
} hoistrt_policy_answer;

/* What suits such a model on this device as it is now. */
HOISTRT_API hoistrt_status hoistrt_policy_ask(const hoistrt_runtime* runtime,
                                              const hoistrt_device* device,
                                              const hoistrt_policy_question* question,
                                              hoistrt_policy_answer* answer,
                                              hoistrt_message* message);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming) */

#endif
