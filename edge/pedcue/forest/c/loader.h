/* The one pass that turns a file's bytes into a checked model. */
#ifndef CRPF_LOADER_H
#define CRPF_LOADER_H

#include "format.h"

/* Returns NULL and fills `model`, or the name of the refusal. `bytes` is 64-byte aligned and
 * outlives the model. The caller tests the checksum; memory safety does not depend on it. */
const char *crpf_open(const uint8_t *bytes, size_t size, crpf_model *model);

#endif
