#ifndef CRPF_PREDICT_H
#define CRPF_PREDICT_H

#include "kernels.h"

size_t crpf_predict_scratch_bytes(const crpf_model *model);

/* What crpf_predict reads of one crop: its pixels, or what the model's backbone made of them. */
size_t crpf_input_bytes(const crpf_model *model);

/* Sums, for each of `count` packed inputs, the leaves it reaches into `votes` [count][bins].
 * Allocates nothing; `scratch` is 64-byte aligned. */
void crpf_predict(const crpf_model *model, crpf_layer *layer, const uint8_t *inputs, size_t count,
                  uint64_t *votes, void *scratch);

#endif
