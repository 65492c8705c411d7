#define _POSIX_C_SOURCE 200809L

#include "made_up.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char folder[4096];
static char path[sizeof folder + 32];

/* From -0.1 to 0.1. A layer's bias is its row WIDTH. */
static float parameter(int layer, int row, int column) {
  uint32_t bits = (uint32_t)((layer * (WIDTH + 1) + row) * WIDTH + column) * 2654435761U;
  bits = (bits ^ bits >> 15) * 2654435761U;
  return (float)((int)(bits >> 16) - 32768) / 327680;
}

static void write_header(FILE* file) {
  char header[LAYERS * 256];
  uint64_t length = 0;
  for (int layer = 0; layer < LAYERS; ++layer) {
    const int first = layer * (MODEL_BYTES / LAYERS);
    const int bias = first + WIDTH * WIDTH * 4;
    length += (uint64_t)sprintf(
        header + length,
        "%c\"h.%d.weight\":{\"dtype\":\"F32\",\"shape\":[%d,%d],\"data_offsets\":[%d,%d]},"
        "\"h.%d.bias\":{\"dtype\":\"F32\",\"shape\":[%d],\"data_offsets\":[%d,%d]}",
        layer == 0 ? '{' : ',', layer, WIDTH, WIDTH, first, bias, layer, WIDTH, bias,
        bias + WIDTH * 4);
  }
  header[length++] = '}';
  fwrite(&length, sizeof length, 1, file);
  fwrite(header, 1, length, file);
}

static void remove_checkpoint(void) {
  remove(path);
  remove(folder);
}

const char* made_up_checkpoint(void) {
  const char* temporary = getenv("TMPDIR");
  snprintf(folder, sizeof folder, "%s/hoist-XXXXXX", temporary != NULL ? temporary : "/tmp");
  if (mkdtemp(folder) == NULL) return NULL;
  snprintf(path, sizeof path, "%s/model.safetensors", folder);
  atexit(remove_checkpoint);

  FILE* file = fopen(path, "wb");
  if (file == NULL) return NULL;
  write_header(file);
  for (int layer = 0; layer < LAYERS; ++layer) {
    for (int row = 0; row <= WIDTH; ++row) {
      float values[WIDTH];
      for (int column = 0; column < WIDTH; ++column) values[column] = parameter(layer, row, column);
      fwrite(values, sizeof values, 1, file);
    }
  }
  const int has_failed = ferror(file);
  return fclose(file) != 0 || has_failed ? NULL : path;
}

void made_up_input(float x[WIDTH]) {
  for (int i = 0; i < WIDTH; ++i) x[i] = (float)(i % 7 - 3) / 4;
}

void made_up_pass(float x[WIDTH]) {
  for (int layer = 0; layer < LAYERS; ++layer) {
    float y[WIDTH];
    for (int row = 0; row < WIDTH; ++row) {
      double sum = parameter(layer, WIDTH, row);
      for (int column = 0; column < WIDTH; ++column) {
        sum += (double)parameter(layer, row, column) * x[column];
      }
      y[row] = (float)tanh(sum);
    }
    memcpy(x, y, sizeof y);
  }
}
