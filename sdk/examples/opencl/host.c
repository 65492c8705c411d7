/* A C host with its own OpenCL queue, buffers and matrix kernel. Hoist streams a model past that
 * kernel within half of the model's size, and the result is compared with plain C's.
 *
 *   cc -std=c99 -pedantic host.c made_up.c $(pkg-config --cflags --libs hoist) -lOpenCL -lm
 *   ./a.out [DEVICE]
 */
#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>
#include <hoist/hoist.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "made_up.h"

#define PASSES 3

/* A weight lies somewhere inside a cl_mem of Hoist's, so each comes with an offset. */
static const char* source =
    "kernel void layer(global const char* weights, ulong weight_offset,\n"
    "                  global const char* biases, ulong bias_offset,\n"
    "                  global const float* x, global float* y) {\n"
    "  size_t row = get_global_id(0), width = get_global_size(0);\n"
    "  global const float* weight = (global const float*)(weights + weight_offset);\n"
    "  float sum = ((global const float*)(biases + bias_offset))[row];\n"
    "  for (size_t i = 0; i < width; ++i) sum += weight[row * width + i] * x[i];\n"
    "  y[row] = tanh(sum);\n"
    "}\n";

static hoistrt_message message;

static void check(hoistrt_status status) {
  if (status == HOISTRT_OK) return;
  fprintf(stderr, "error: %s\n", message.text);
  exit(1);
}

static void check_cl(cl_int status) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "error: OpenCL returned %d\n", status);
  exit(1);
}

/* ---- The host's own OpenCL ------------------------------------------------------------------ */

struct Engine {
  cl_command_queue queue;
  cl_kernel kernel;
  cl_mem activations[2]; /* each layer reads one and writes the other */
};

/* Queues share buffers only within a context, so this joins the context of one of Hoist's. */
static struct Engine engine_create(cl_command_queue beside) {
  cl_context context = NULL;
  cl_device_id device = NULL;
  check_cl(clGetCommandQueueInfo(beside, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL));
  check_cl(clGetCommandQueueInfo(beside, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL));

  struct Engine engine;
  cl_int status = CL_SUCCESS;
  engine.queue = clCreateCommandQueue(context, device, 0, &status);
  check_cl(status);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  check_cl(status);
  check_cl(clBuildProgram(program, 1, &device, "", NULL, NULL));
  engine.kernel = clCreateKernel(program, "layer", &status);
  check_cl(status);
  check_cl(clReleaseProgram(program));
  for (int i = 0; i < 2; ++i) {
    engine.activations[i] =
        clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(float[WIDTH]), NULL, &status);
    check_cl(status);
  }
  return engine;
}

static void engine_destroy(const struct Engine* engine) {
  for (int i = 0; i < 2; ++i) check_cl(clReleaseMemObject(engine->activations[i]));
  check_cl(clReleaseKernel(engine->kernel));
  check_cl(clReleaseCommandQueue(engine->queue));
}

static void engine_queue_layer(const struct Engine* engine, uint64_t layer,
                               const hoistrt_tensor* weight, const hoistrt_tensor* bias) {
  cl_kernel kernel = engine->kernel;
  check_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &weight->data));
  check_cl(clSetKernelArg(kernel, 1, sizeof(cl_ulong), &weight->byte_offset));
  check_cl(clSetKernelArg(kernel, 2, sizeof(cl_mem), &bias->data));
  check_cl(clSetKernelArg(kernel, 3, sizeof(cl_ulong), &bias->byte_offset));
  check_cl(clSetKernelArg(kernel, 4, sizeof(cl_mem), &engine->activations[layer % 2]));
  check_cl(clSetKernelArg(kernel, 5, sizeof(cl_mem), &engine->activations[1 - layer % 2]));
  const size_t rows = (size_t)weight->shape[0];
  check_cl(clEnqueueNDRangeKernel(engine->queue, kernel, 1, NULL, &rows, NULL, 0, NULL, NULL));
}

/* ---- Hoist ---------------------------------------------------------------------------------- */

static cl_command_queue queue_of(const hoistrt_device* device) {
  hoistrt_stream* stream = NULL;
  hoistrt_native native;
  check(hoistrt_stream_default(device, &stream, &message));
  check(hoistrt_stream_native(stream, &native, &message));
  hoistrt_stream_destroy(stream); /* the device keeps its default stream */
  if (native.kind != HOISTRT_NATIVE_CL_QUEUE) {
    fputs("error: this host needs a device of the opencl backend\n", stderr);
    exit(1);
  }
  return native.value;
}

/* Only queues. The queue waits for each layer's weights, and the next ones follow meanwhile. */
static void queue_pass(const hoistrt_model* model, const hoistrt_stream* stream,
                       const struct Engine* engine) {
  hoistrt_model_info info = {.struct_size = sizeof info};
  check(hoistrt_model_describe(model, &info, &message));
  for (uint64_t layer = 0; layer < info.group_count; ++layer) {
    hoistrt_lease* lease = NULL;
    hoistrt_weight weight = {.struct_size = sizeof weight};
    hoistrt_weight bias = {.struct_size = sizeof bias};
    check(hoistrt_lease_create(model, info.groups[layer], stream, HOISTRT_FOREVER, NULL, &lease,
                               &message));
    check(hoistrt_weight_find(lease, "weight", &weight, &message));
    check(hoistrt_weight_find(lease, "bias", &bias, &message));
    engine_queue_layer(engine, layer, &weight.view.tensor, &bias.view.tensor);
    hoistrt_lease_destroy(lease);
  }
}

/* Copies once the stream has finished what it holds, and waits for that. */
static void copy(const hoistrt_runtime* runtime, const hoistrt_stream* stream,
                 const hoistrt_region* from, const hoistrt_region* to) {
  hoistrt_operation* computed = NULL;
  hoistrt_operation* copied = NULL;
  check(hoistrt_operation_record(runtime, stream, &computed, &message));
  const hoistrt_operation* after[] = {computed};
  const hoistrt_operation_options options = {
      .struct_size = sizeof options, .after = after, .after_count = 1};
  check(hoistrt_operation_copy(runtime, from, to, &options, &copied, &message));
  check(hoistrt_operation_wait(copied, HOISTRT_FOREVER, &message));
  hoistrt_operation_destroy(computed);
  hoistrt_operation_destroy(copied);
}

/* Prints what happened, and says whether the result is right. */
static int report(const hoistrt_device* device, const hoistrt_model* model, const float* result) {
  hoistrt_memory_stats memory = {.struct_size = sizeof memory};
  hoistrt_model_info info = {.struct_size = sizeof info};
  check(hoistrt_device_memory(device, &memory, &message));
  check(hoistrt_model_describe(model, &info, &message));
  printf("device: %s\nmodel bytes: %" PRIu64 "\n", info.device, info.model_bytes);
  printf("peak bytes: %" PRIu64 "\nbytes moved: %" PRIu64 "\n", memory.peak_bytes,
         info.bytes_moved);
  printf("result: %.6f %.6f %.6f %.6f ...\n", result[0], result[1], result[2], result[3]);

  float expected[WIDTH];
  made_up_input(expected);
  made_up_pass(expected);
  int right = 0;
  for (int i = 0; i < WIDTH; ++i) right += fabsf(result[i] - expected[i]) < 1e-4F;
  printf("as on the CPU: %d of %d\n", right, WIDTH);
  return right == WIDTH;
}

int main(int argc, char** argv) {
  const char* checkpoint = made_up_checkpoint();
  if (checkpoint == NULL) {
    perror("error: cannot write the model");
    return 1;
  }

  hoistrt_runtime* runtime = NULL;
  hoistrt_device* device = NULL;
  const hoistrt_runtime_options settings = {.struct_size = sizeof settings};
  check(hoistrt_runtime_create(&settings, &runtime, &message));
  check(hoistrt_device_find(runtime, argc > 1 ? argv[1] : "opencl", &device, &message));
  check(hoistrt_device_set_budget(device, MODEL_BYTES / 2, &message));

  /* With an even number of layers, a pass ends in the buffer where it began. */
  float x[WIDTH];
  hoistrt_stream* stream = NULL;
  hoistrt_buffer* buffer = NULL;
  const struct Engine engine = engine_create(queue_of(device));
  const hoistrt_native queue = {HOISTRT_NATIVE_CL_QUEUE, engine.queue, 0};
  const hoistrt_native memory = {HOISTRT_NATIVE_CL_MEM, engine.activations[0], 0};
  check(hoistrt_stream_import(device, &queue, &stream, &message));
  check(hoistrt_buffer_import(device, &memory, sizeof x, &buffer, &message));

  hoistrt_model* model = NULL;
  const hoistrt_model_options options = {
      .struct_size = sizeof options, .path = checkpoint, .device = device};
  check(hoistrt_model_load(runtime, &options, &model, &message));

  const hoistrt_region on_host = {.host = x, .bytes = sizeof x};
  const hoistrt_region on_device = {.buffer = buffer, .bytes = sizeof x};
  for (int pass = 0; pass < PASSES; ++pass) {
    made_up_input(x);
    copy(runtime, stream, &on_host, &on_device);
    queue_pass(model, stream, &engine);
    copy(runtime, stream, &on_device, &on_host);
  }
  const int is_right = report(device, model, x);

  /* Hoist's handles go in any order, and what they imported goes after them. */
  hoistrt_runtime_destroy(runtime);
  hoistrt_device_destroy(device);
  hoistrt_stream_destroy(stream);
  hoistrt_buffer_destroy(buffer);
  hoistrt_model_destroy(model);
  engine_destroy(&engine);
  return is_right ? 0 : 1;
}
