/* `sim` under another name, which behaves as the name of its file says. Tests copy it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hoist/plugin.h"

static char name[64];
static hoist_plugin sim;
static hoist_plugin table;

static int is(const char* prefix) { return strncmp(name, prefix, strlen(prefix)) == 0; }

static void crash(void) {
  fputs("firmware too old\n", stderr);
  signal(SIGSEGV, SIG_DFL); /* a sanitizer's handler would make it an exit */
  raise(SIGSEGV);
}

__attribute__((constructor)) static void on_load(void) {
  Dl_info self;
  dladdr(name, &self);
  sscanf(strrchr(self.dli_fname, '/'), "/libhoist-%63[^.]", name);
  if (is("crashes_on_load")) crash();
  if (is("exits")) _exit(0);
  while (is("hangs")) pause();
}

static hoist_status describe(hoist_backend* backend, uint32_t index, hoist_device_info* info,
                             hoist_message* message) {
  const hoist_status status = sim.device_describe(backend, index, info, message);
  if (is("crashes_in_discovery")) crash();
  info->flags &= ~(uint32_t)HOIST_DEVICE_SIMULATED;
  if (is("software")) info->flags |= HOIST_DEVICE_SOFTWARE;
  if (is("twin")) snprintf(info->pci_address, sizeof info->pci_address, "0000:01:00.0");
  return status;
}

static hoist_status start(const hoist_host* host, hoist_backend** backend, uint32_t* device_count,
                          hoist_message* message) {
  if (is("confused")) return HOIST_INVALID_ARGUMENT;
  return sim.backend_start(host, backend, device_count, message);
}

static hoist_status open_device(hoist_backend* backend, uint32_t index, hoist_device** device,
                                hoist_message* message) {
  if (is("crashes_on_open")) crash();
  return is("busy") ? HOIST_FAILED : sim.device_open(backend, index, device, message);
}

const hoist_plugin* hoist_plugin_entry(uint16_t abi_major, uint16_t abi_minor) {
  const hoist_plugin* (*entry)(uint16_t, uint16_t) = NULL;
  const char* driver = getenv("CHAMELEON_DRIVER");
  *(void**)&entry = dlsym(dlopen(driver ? driver : SIM_FILE, RTLD_NOW), "hoist_plugin_entry");
  table = sim = *entry(abi_major, abi_minor);
  table.name = is("impostor") ? "cpu" : name;
  table.backend_start = start;
  table.device_open = open_device;
  table.device_describe = describe;
  if (is("future")) table.abi_major = HOIST_ABI_MAJOR + 1;
  if (is("incomplete")) table.memory_allocate = NULL;
  return &table;
}
