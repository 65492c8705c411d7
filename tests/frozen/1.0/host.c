/* A host as it might have been written for 1.0. It must work unchanged with every 1.x, and uses
 * every function of that header and every struct at that size.
 *
 * Adds PLUGIN, which is plugin.c, streams MODEL through it within 6 MiB, then a clone with half of
 * DELTA, and prints the sum of the bytes of each weight as it comes back from the device. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hoist.h"

static hoistrt_message message;

static void require(int holds, const char* claim) {
  if (holds) return;
  fprintf(stderr, "not so: %s\nthe last message: %s\n", claim, message.text);
  exit(1);
}

#define REQUIRE(claim) require(claim, #claim)
#define GIVES(status, function, ...) REQUIRE(function(__VA_ARGS__, &message) == (status))
#define CALL(...) GIVES(HOISTRT_OK, __VA_ARGS__)
#define SIZED(type, name) type name = {.struct_size = sizeof(type)}

static void finish(hoistrt_operation* operation) {
  CALL(hoistrt_operation_wait, operation, HOISTRT_FOREVER);
  hoistrt_operation_destroy(operation);
}

static void count(void* counter) { ++*(int*)counter; }

static hoistrt_status count_work(void* counter, hoistrt_message* unused) {
  (void)unused;
  count(counter);
  return HOISTRT_OK;
}

static void count_starts(void* counter, uint32_t level, const char* text) {
  if (level == HOISTRT_LOG_INFO && strstr(text, "a plugin of 1.0 has started")) count(counter);
}

static hoistrt_device* find_device(const hoistrt_runtime* runtime, const char* plugin) {
  CALL(hoistrt_plugin_add, runtime, plugin);
  SIZED(hoistrt_plugin_info, found);
  uint32_t index = 0;
  do {
    CALL(hoistrt_plugin_at, runtime, index++, &found);
  } while (strcmp(found.name, "frozen") != 0);
  REQUIRE(found.status == HOISTRT_PLUGIN_LOADED);

  hoistrt_device* device = NULL;
  GIVES(HOISTRT_NOT_FOUND, hoistrt_device_at, runtime, 99, &device);
  CALL(hoistrt_device_find, runtime, "frozen", &device);
  SIZED(hoistrt_device_info, info);
  CALL(hoistrt_device_describe, device, &info);
  REQUIRE(strcmp(info.id, "frozen:0") == 0 && strcmp(info.architecture, "1.0") == 0);
  REQUIRE(info.total_bytes == 32 << 20 && (info.flags & HOISTRT_DEVICE_SIMULATED));
  return device;
}

static void print_sum(const hoistrt_runtime* runtime, const hoistrt_operation* arrival,
                      const hoistrt_weight* weight, const char* title) {
  uint8_t* bytes = malloc(weight->bytes);
  REQUIRE(bytes != NULL);
  const hoistrt_region from = {.buffer = weight->view.buffer, .bytes = weight->bytes};
  const hoistrt_region to = {.host = bytes, .bytes = weight->bytes};
  const hoistrt_operation_options options = {
      .struct_size = sizeof options, .after = &arrival, .after_count = 1};
  hoistrt_operation* copy = NULL;
  CALL(hoistrt_operation_copy, runtime, &from, &to, &options, &copy);
  finish(copy);
  uint64_t sum = 0;
  for (uint64_t i = 0; i < weight->bytes; ++i) sum += bytes[i];
  printf("%s %s %" PRIu64 "\n", title, weight->name, sum);
  free(bytes);
}

static void run_pass(const hoistrt_runtime* runtime, const hoistrt_model* model,
                     const hoistrt_stream* stream, const char* title) {
  SIZED(hoistrt_model_info, info);
  SIZED(hoistrt_lease_options, options);
  SIZED(hoistrt_weight, weight);
  CALL(hoistrt_model_describe, model, &info);
  for (uint64_t group = 0; group < info.group_count; ++group) {
    hoistrt_lease* lease = NULL;
    hoistrt_operation* arrival = NULL;
    CALL(hoistrt_lease_create, model, info.groups[group], stream, HOISTRT_FOREVER, &options,
         &lease);
    CALL(hoistrt_operation_record, runtime, stream, &arrival);
    for (uint32_t i = 0; hoistrt_weight_at(lease, i, &weight, &message) == HOISTRT_OK; ++i) {
      print_sum(runtime, arrival, &weight, title);
    }
    finish(arrival);
    hoistrt_lease_destroy(lease);
  }
}

static void stream_model(const hoistrt_runtime* runtime, const hoistrt_device* device,
                         const char* path, const char* delta) {
  SIZED(hoistrt_stream_options, plain);
  hoistrt_stream* stream = NULL;
  CALL(hoistrt_stream_create, device, &plain, &stream);
  CALL(hoistrt_device_set_budget, device, 6 << 20);
  const hoistrt_model_options options = {
      .struct_size = sizeof options, .path = path, .device = device};
  hoistrt_model* model = NULL;
  CALL(hoistrt_model_load, runtime, &options, &model);
  run_pass(runtime, model, stream, "base");

  hoistrt_adapter* adapter = NULL;
  CALL(hoistrt_adapter_open, delta, &adapter);
  const hoistrt_patch quarter = {sizeof quarter, 0.25F, adapter};
  const hoistrt_patch patches[] = {quarter, quarter};
  hoistrt_model* clone = NULL;
  CALL(hoistrt_model_patch, model, patches, 2, &clone);
  run_pass(runtime, clone, stream, "patched");

  SIZED(hoistrt_memory_stats, memory);
  CALL(hoistrt_device_memory, device, &memory);
  REQUIRE(memory.budget_bytes == 6 << 20 && memory.peak_bytes <= memory.budget_bytes);
  uint64_t reclaimed = 0;
  CALL(hoistrt_device_reclaim, device, 1, &reclaimed);
  REQUIRE(reclaimed > 0);
  CALL(hoistrt_model_unload, clone);
  hoistrt_model_destroy(clone);
  hoistrt_model_destroy(model);
  hoistrt_adapter_destroy(adapter);
  hoistrt_stream_destroy(stream);
}

/* As much of DLManagedTensorVersioned as it takes to end an export. */
struct DLManagedTensorVersioned {
  uint32_t major, minor;
  void* context;
  void (*deleter)(struct DLManagedTensorVersioned*);
};

static void lease_own_groups(const hoistrt_runtime* runtime, const hoistrt_device* cpu,
                             const hoistrt_stream* stream, const char* path) {
  const char* const tensors[] = {"h.0.bias", "h.1.bias"};
  const hoistrt_group groups[] = {{sizeof groups[0], 0, "first", tensors, 1},
                                  {sizeof groups[0], 0, "second", tensors + 1, 1}};
  const hoistrt_model_options options = {.struct_size = sizeof options,
                                         .flags = HOISTRT_MODEL_FULL,
                                         .path = path,
                                         .device = cpu,
                                         .dtype = "bf16",
                                         .groups = groups,
                                         .group_count = 2};
  hoistrt_model* model = NULL;
  hoistrt_lease* lease = NULL;
  hoistrt_stream* further = NULL;
  CALL(hoistrt_model_load, runtime, &options, &model);
  CALL(hoistrt_lease_create, model, "second", stream, HOISTRT_FOREVER, NULL, &lease);
  CALL(hoistrt_stream_create, cpu, NULL, &further);
  CALL(hoistrt_lease_use_on, lease, further);

  SIZED(hoistrt_weight, weight);
  CALL(hoistrt_weight_find, lease, "h.1.bias", &weight);
  REQUIRE(weight.view.tensor.dtype_code == HOISTRT_DL_BFLOAT && weight.view.tensor.ndim == 1);
  struct DLManagedTensorVersioned* exported = NULL;
  CALL(hoistrt_view_export, &weight.view, &exported);
  REQUIRE(exported->major == 1);
  exported->deleter(exported);
  hoistrt_lease_destroy(lease);
  hoistrt_stream_destroy(further);
  hoistrt_model_destroy(model);
}

static void convert_into_buffer(const hoistrt_runtime* runtime, const hoistrt_device* cpu,
                                const hoistrt_stream* stream) {
  const hoistrt_buffer_options options = {.struct_size = sizeof options, .stream = stream};
  hoistrt_buffer* buffer = NULL;
  CALL(hoistrt_buffer_allocate, cpu, 2, &options, &buffer);
  float value = 1.5F;
  const hoistrt_view from = {
      NULL, {&value, HOISTRT_DL_CPU, 0, 0, HOISTRT_DL_FLOAT, 32, 1, NULL, NULL, 0}};
  hoistrt_view to;
  CALL(hoistrt_buffer_view, buffer, &to);
  to.tensor.ndim = 0;
  to.tensor.dtype_code = HOISTRT_DL_FLOAT;
  to.tensor.dtype_bits = 16;
  hoistrt_operation* copy = NULL;
  CALL(hoistrt_operation_copy_view, runtime, &from, &to, NULL, &copy);
  finish(copy);

  hoistrt_native native;
  CALL(hoistrt_buffer_native, buffer, &native);
  REQUIRE(native.kind == HOISTRT_NATIVE_HOST_POINTER && *(uint16_t*)native.value == 0x3e00);
  CALL(hoistrt_stream_keep, stream, buffer);
  hoistrt_buffer_destroy(buffer);
}

static void run_functions(const hoistrt_runtime* runtime, const hoistrt_device* cpu,
                          const hoistrt_stream* stream) {
  int calls = 0;
  const hoistrt_function work = {&calls, count_work, NULL};
  hoistrt_operation* operation = NULL;
  CALL(hoistrt_operation_submit, runtime, &work, NULL, &operation);
  finish(operation);
  CALL(hoistrt_operation_submit_to, runtime, cpu, &work, NULL, &operation);
  CALL(hoistrt_operation_wait, operation, HOISTRT_FOREVER);
  uint32_t is_cancelled = 1;
  CALL(hoistrt_operation_cancel, operation, &is_cancelled);
  hoistrt_operation_destroy(operation);
  CALL(hoistrt_stream_run, stream, &work);
  CALL(hoistrt_stream_synchronize, stream);
  REQUIRE(calls == 3 && !is_cancelled);
}

static void ask_for_what_it_lacks(const hoistrt_device* device, const hoistrt_stream* stream) {
  hoistrt_native native;
  CALL(hoistrt_stream_native, stream, &native);
  hoistrt_stream* foreign = NULL;
  GIVES(HOISTRT_UNSUPPORTED, hoistrt_stream_import, device, &native, &foreign);
  native = (hoistrt_native){HOISTRT_NATIVE_DEVICE_POINTER, &message, 0};
  hoistrt_buffer* buffer = NULL;
  GIVES(HOISTRT_UNSUPPORTED, hoistrt_buffer_import, device, &native, 1, &buffer);
}

static void ask_policy(const hoistrt_runtime* runtime, const hoistrt_device* cpu) {
  const hoistrt_policy_question question = {
      .struct_size = sizeof question, .requested = "f16", .parameters = 1000};
  SIZED(hoistrt_policy_answer, answer);
  CALL(hoistrt_policy_ask, runtime, cpu, &question, &answer);
  REQUIRE(strcmp(answer.weight_dtype, "f16") == 0 && answer.reasons.text[0] != '\0');
}

int main(int argc, char** argv) {
  require(argc == 4, "usage: PLUGIN MODEL DELTA");
  REQUIRE(hoistrt_version() >> 16 == HOISTRT_ABI_MAJOR);
  int starts = 0;
  int ends = 0;
  const hoistrt_runtime_options options = {.struct_size = sizeof options,
                                           .flags = HOISTRT_RUNTIME_ISOLATED,
                                           .config_text =
                                               "plugins.allowed = ['cpu', 'frozen']\n"
                                               "backends.frozen.memory = '32MiB'\n"
                                               "logging.level = 'info'",
                                           .log = count_starts,
                                           .log_context = &starts,
                                           .on_destroyed = count,
                                           .on_destroyed_context = &ends};
  hoistrt_runtime* runtime = NULL;
  CALL(hoistrt_runtime_create, &options, &runtime);
  hoistrt_device* frozen = find_device(runtime, argv[1]);
  stream_model(runtime, frozen, argv[2], argv[3]);

  hoistrt_device* cpu = NULL;
  hoistrt_stream* stream = NULL;
  CALL(hoistrt_device_find, runtime, "cpu", &cpu);
  CALL(hoistrt_stream_default, cpu, &stream);
  lease_own_groups(runtime, cpu, stream, argv[2]);
  convert_into_buffer(runtime, cpu, stream);
  run_functions(runtime, cpu, stream);
  ask_for_what_it_lacks(frozen, stream);
  ask_policy(runtime, cpu);

  hoistrt_stream_destroy(stream);
  hoistrt_device_destroy(cpu);
  hoistrt_device_destroy(frozen);
  hoistrt_runtime_destroy(runtime);
  REQUIRE(starts == 1 && ends == 1);
  return 0;
}
