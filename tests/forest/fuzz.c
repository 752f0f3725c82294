/* libFuzzer's target: open the bytes, and run a kernel beside the reference on whatever is accepted.
 * crpf_open ignores the checksum, so nothing hides the parser. */
#include <stdlib.h>
#include <string.h>

#include "loader.h"
#include "predict.h"
#include "resample.h"

enum { SIDE = 12, MAX_CROP_PX = 32 * 32 };

/* Exactly `size` bytes, so that the sanitizer sees the first one too many. */
static void *allocate(size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, CRPF_ALIGN, size ? size : 1))
        abort();
    return memory;
}

static void run(const crpf_model *model, const uint8_t *bytes)
{
    static uint8_t pixels[SIDE * SIDE * 3];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)(i * i * 37 + model->header->crc32);
    int height = model->header->front.height_px, width = model->header->front.width_px;
    crpf_image image = {pixels, SIDE, SIDE, 3 * SIDE, 3};
    crpf_image crop = {allocate((size_t)height * width * 3), height, width, 3 * width, 3};
    float region[4]; /* any bits at all, from the header's padding */
    memcpy(region, bytes + 112, sizeof region);
    void *scratch = allocate(crpf_resample_scratch_bytes(image, crop));
    crpf_resample(image, region, crop, scratch);
    crpf_resample(image, (float[]){0, 0, SIDE, SIDE}, crop, scratch);
    free(scratch);

    static crpf_kernel kernels[CRPF_MAX_KERNELS];
    static int count;
    if (!count) /* asking the CPU is slow in a virtual machine */
        count = crpf_kernels(kernels);
    size_t vote_bytes = model->header->bins * sizeof(uint64_t);
    uint64_t *expected = allocate(vote_bytes), *votes = allocate(vote_bytes);
    /* LiteRT is not here, so any bytes stand in for a backbone's channels. */
    uint8_t *input = allocate(crpf_input_bytes(model));
    for (size_t i = 0; i < crpf_input_bytes(model); i++)
        input[i] = crop.pixels[i % ((size_t)height * width * 3)];
    scratch = allocate(crpf_predict_scratch_bytes(model));
    crpf_predict(model, kernels[0].layer, input, 1, expected, scratch);
    crpf_predict(model, kernels[model->header->crc32 % count].layer, input, 1, votes, scratch);
    if (memcmp(votes, expected, vote_bytes))
        abort();
    free(scratch), free(votes), free(expected), free(input), free(crop.pixels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *bytes = memcpy(allocate(size), data, size);
    crpf_model model;
    /* Large crops only slow the search down; test_front_end.py covers them. */
    if (!crpf_open(bytes, size, &model) &&
        model.header->front.height_px * model.header->front.width_px <= MAX_CROP_PX &&
        model.features <= MAX_CROP_PX * 16)
        run(&model, bytes);
    free(bytes);
    return 0;
}
