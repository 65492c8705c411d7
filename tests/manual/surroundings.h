/* The names that the manual's C fragments take for granted. */
#pragma once

#include <hoist/hoist.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

static void queue_my_kernel(hoistrt_stream* stream, const hoistrt_tensor* weight) {
  if (stream != NULL && weight->data != NULL) puts(__func__);
}

/* A struct of the plugin ABI as a later version might have it, and two from an earlier one. */
typedef struct hoist_host {
  uint32_t struct_size;
  int later;
} hoist_host;

static const hoist_host ours = {sizeof(hoist_host), 1};
static hoist_host older = {offsetof(hoist_host, later), 0};
static hoist_host* const info = &older;
static const hoist_host* const host = &ours;

static void use(int field) { printf("%d\n", field); }
