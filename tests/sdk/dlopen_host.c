/* Not linked to Hoist. Opens LIBRARY, streams MODEL through the CPU within 6 MiB, prints the sum of
 * each tensor's bytes, and closes it again. It does that twice, or with "careless" once and
 * without destroying anything. */
#include <dlfcn.h>
#include <hoist/hoist.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void (*function)(void);

static void* library;
static hoistrt_message message;
/* Here a leak checker still finds them. */
static hoistrt_runtime* runtime;
static hoistrt_device* device;
static hoistrt_stream* stream;
static hoistrt_model* model;

static void require(int condition, const char* cause) {
  if (condition) return;
  fprintf(stderr, "error: %s\n", cause);
  exit(1);
}

static function find(const char* name) {
  void* address = dlsym(library, name);
  require(address != NULL, name);
  function found = NULL;
  memcpy(&found, &address, sizeof found);
  return found;
}

#define HOIST(name) ((__typeof__(hoistrt_##name)*)find("hoistrt_" #name))
#define CHECK(name, ...) require(HOIST(name)(__VA_ARGS__, &message) == HOISTRT_OK, message.text)

static void print_sums(const hoistrt_lease* lease) {
  hoistrt_weight weight = {.struct_size = sizeof weight};
  for (uint32_t i = 0; HOIST(weight_at)(lease, i, &weight, &message) == HOISTRT_OK; ++i) {
    CHECK(stream_synchronize, stream);
    const uint8_t* bytes = weight.view.tensor.data;
    uint64_t sum = 0;
    for (uint64_t at = 0; at < weight.bytes; ++at) sum += bytes[at];
    printf("%s %" PRIu64 "\n", weight.name, sum);
  }
}

static void run(const char* path) {
  require(HOIST(version)() >> 16 == HOISTRT_ABI_MAJOR, "another major version");
  const hoistrt_runtime_options settings = {.struct_size = sizeof settings,
                                            .config_text = "devices.cpu.memory = '6MiB'"};
  CHECK(runtime_create, &settings, &runtime);
  CHECK(device_find, runtime, "cpu", &device);
  CHECK(stream_default, device, &stream);
  const hoistrt_model_options options = {
      .struct_size = sizeof options, .path = path, .device = device};
  CHECK(model_load, runtime, &options, &model);

  hoistrt_model_info info = {.struct_size = sizeof info};
  CHECK(model_describe, model, &info);
  for (uint64_t group = 0; group < info.group_count; ++group) {
    hoistrt_lease* lease = NULL;
    CHECK(lease_create, model, info.groups[group], stream, HOISTRT_FOREVER, NULL, &lease);
    print_sums(lease);
    HOIST(lease_destroy)(lease);
  }
}

int main(int argc, char** argv) {
  require(argc == 3 || argc == 4, "usage: LIBRARY MODEL [careless]");
  const int is_careless = argc == 4;
  for (int round = is_careless; round < 2; ++round) {
    library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) require(0, dlerror());
    run(argv[2]);
    if (!is_careless) {
      HOIST(runtime_destroy)(runtime);
      HOIST(model_destroy)(model);
      HOIST(device_destroy)(device);
      HOIST(stream_destroy)(stream);
    }
    require(dlclose(library) == 0, "dlclose failed");
  }
  return 0;
}
