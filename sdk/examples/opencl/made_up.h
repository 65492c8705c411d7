/* A model with made-up weights. Layer N computes tanh(h.N.weight * x + h.N.bias), all in f32. */
#ifndef MADE_UP_H
#define MADE_UP_H

/* NOLINTNEXTLINE(performance-enum-size) */
enum { LAYERS = 16, WIDTH = 512, MODEL_BYTES = LAYERS * (WIDTH + 1) * WIDTH * 4 };

/* Writes it as safetensors, in a temporary folder that is removed at exit. Returns the file's
 * path, or null with errno set. */
const char* made_up_checkpoint(void);

void made_up_input(float x[WIDTH]);

/* One pass in plain C, which uses neither Hoist nor the file. */
void made_up_pass(float x[WIDTH]);

#endif
