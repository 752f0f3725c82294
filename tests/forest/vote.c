/* Usage: vote MODEL IMAGE SIDE. Crops a square RGB image a few ways, and prints each kernel's
 * name and votes. Built for several CPUs, whose outputs must agree. The crops' first bytes stand in
 * for a backbone's channels. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "loader.h"
#include "predict.h"
#include "resample.h"

enum { CROPS = 12, MAX_BYTES = 8 << 20 };

static size_t read_file(const char *path, uint8_t **bytes)
{
    *bytes = aligned_alloc(CRPF_ALIGN, MAX_BYTES);
    return fread(*bytes, 1, MAX_BYTES, fopen(path, "rb"));
}

int main(int argc, char **argv)
{
    uint8_t *bytes, *pixels;
    crpf_model model;
    size_t size = argc == 4 ? read_file(argv[1], &bytes) : 0;
    if (!size || crpf_open(bytes, size, &model) || !read_file(argv[2], &pixels))
        return 1;
    int side = atoi(argv[3]), height = model.header->front.height_px;
    int width = model.header->front.width_px, bins = (int)model.header->bins;
    uint8_t *crops = malloc((size_t)CROPS * height * width * 3);
    for (int i = 0; i < CROPS; i++) {
        crpf_image image = {pixels, side, side, 3 * side, 3};
        crpf_image crop = {crops + i * height * width * 3, height, width, 3 * width, 3};
        float region[4] = {i * 5.25f - 9, i * 3.5f - 4, i * 19.75f + 3, i * 23.125f + 5};
        crpf_resample(image, region, crop, malloc(crpf_resample_scratch_bytes(image, crop)));
    }

    crpf_kernel kernels[CRPF_MAX_KERNELS];
    uint64_t *votes = malloc((size_t)CROPS * bins * sizeof *votes);
    void *scratch = aligned_alloc(CRPF_ALIGN, crpf_predict_scratch_bytes(&model));
    for (int k = 0, count = crpf_kernels(kernels); k < count; k++) {
        crpf_predict(&model, kernels[k].layer, crops, CROPS, votes, scratch);
        printf("%s", kernels[k].name);
        for (int i = 0; i < CROPS * bins; i++)
            printf(" %" PRIu64, votes[i]);
        printf("\n");
    }
    return 0;
}
