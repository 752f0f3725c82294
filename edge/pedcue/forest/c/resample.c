#include "resample.h"

#include <math.h>
#include <string.h>

#include "kernels.h"

/* Positions count in 1/4096 of a pixel; the weights of one target pixel add up to 256. */
enum { SUBPIXELS = 4096, WEIGHT_ONE = 256, FARTHEST_PX = 1 << 20 };

/* Which source pixels each target pixel averages, along one axis. Every pixel has `taps`
 * weights, some of them zero, so that the loops over them are predictable. */
typedef struct {
    int taps;
    int32_t *first;
    uint16_t *weights;
} filter;

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : value > high ? high : value;
}

static int64_t subpixels(float px)
{
    return llrintf(fminf(fmaxf(px, -FARTHEST_PX), FARTHEST_PX) * SUBPIXELS);
}

static size_t filter_bytes(int source_px, int target_px)
{
    return crpf_aligned(target_px * (sizeof(int32_t) + (size_t)source_px * sizeof(uint16_t)));
}

static filter make_filter(float start_px, float end_px, int source_px, int target_px, void *memory)
{
    int64_t start = subpixels(start_px), span = subpixels(end_px) - start;
    int64_t window = span / target_px > SUBPIXELS ? span / target_px : SUBPIXELS;
    int64_t per_subpixel = ((int64_t)WEIGHT_ONE << 32) / window;
    int taps = (int)clamp((window + 2 * SUBPIXELS - 1) / SUBPIXELS, 1, source_px);
    filter f = {taps, memory, (uint16_t *)((int32_t *)memory + target_px)};
    for (int i = 0; i < target_px; i++) {
        int64_t from = start + (span * (2 * i + 1) / target_px - window) / 2;
        int64_t first = clamp(from / SUBPIXELS, 0, source_px - taps), given = 0;
        f.first[i] = (int32_t)first;
        for (int tap = 0; tap < taps; tap++) {
            int64_t covered = clamp((first + tap + 1) * SUBPIXELS - from, 0, window);
            int64_t due = tap == taps - 1 ? WEIGHT_ONE : (covered * per_subpixel + (1u << 31)) >> 32;
            f.weights[(size_t)i * taps + tap] = (uint16_t)(due - given);
            given = due;
        }
    }
    return f;
}

static inline void blend_rows(const uint8_t *restrict rows, ptrdiff_t row_stride, size_t bytes,
                              const uint16_t *weights, int taps, uint16_t *restrict line)
{
    for (size_t i = 0; i < bytes; i++)
        line[i] = (uint16_t)(rows[i] * weights[0]);
    for (int tap = 1; tap < taps; tap++) {
        const uint8_t *row = rows + tap * row_stride;
        uint16_t weight = weights[tap];
        for (size_t i = 0; weight && i < bytes; i++)
            line[i] += (uint16_t)(row[i] * weight);
    }
    /* Back to eight bits, so that the second pass too can sum in sixteen. */
    for (size_t i = 0; i < bytes; i++)
        line[i] = (uint16_t)(line[i] + WEIGHT_ONE / 2) >> 8;
}

typedef uint16_t pixel __attribute__((vector_size(16))); /* red, green, blue and five spare */

/* A new frame is in no cache, so the rows that come next are fetched meanwhile. */
static inline void blend_columns(const uint16_t *line, ptrdiff_t pixel_stride, filter f, int taps,
                                 int left, uint8_t *out, crpf_image target, const uint8_t *next[4])
{
    for (int x = 0; x < target.width; x++, out += target.pixel_stride, f.weights += taps) {
        __builtin_prefetch(next[x % 4] + f.first[x] * pixel_stride);
        const uint16_t *source = line + (f.first[x] - left) * pixel_stride;
        pixel sum = (pixel){0} + WEIGHT_ONE / 2;
        for (int tap = 0; tap < taps; tap++) {
            pixel value;
            memcpy(&value, source + tap * pixel_stride, sizeof value);
            sum += value * f.weights[tap];
        }
        uint64_t rgb;
        memcpy(&rgb, &sum, sizeof rgb);
        out[0] = (uint8_t)(rgb >> 8), out[1] = (uint8_t)(rgb >> 24), out[2] = (uint8_t)(rgb >> 40);
    }
}

size_t crpf_resample_scratch_bytes(crpf_image source, crpf_image target)
{
    return filter_bytes(source.width, target.width) + filter_bytes(source.height, target.height) +
           (size_t)source.width * source.pixel_stride * sizeof(uint16_t) + sizeof(pixel);
}

CRPF_VECTORISED
void crpf_resample(crpf_image source, const float region[4], crpf_image target, void *scratch)
{
    uint8_t *memory = scratch;
    filter across = make_filter(region[0], region[2], source.width, target.width, memory);
    memory += filter_bytes(source.width, target.width);
    filter down = make_filter(region[1], region[3], source.height, target.height, memory);
    uint16_t *line = (uint16_t *)(memory + filter_bytes(source.height, target.height));

    int one_end = across.first[0], other_end = across.first[target.width - 1];
    int left = one_end < other_end ? one_end : other_end;
    int last = one_end + other_end - left + across.taps - 1;
    ptrdiff_t stride = source.pixel_stride;
    size_t bytes = (size_t)(last - left) * stride + 3;
    for (int y = 0; y < target.height; y++) {
        blend_rows(source.pixels + down.first[y] * source.row_stride + left * stride,
                   source.row_stride, bytes, down.weights + (size_t)y * down.taps, down.taps, line);
        uint8_t *out = target.pixels + y * target.row_stride;
        const uint8_t *next[4];
        for (int row = 0; row < 4; row++) {
            int ahead = down.first[y] + down.taps + row % down.taps;
            next[row] = source.pixels + clamp(ahead, 0, source.height - 1) * source.row_stride;
        }
        switch (across.taps) { /* constants, so that the usual cases are unrolled */
        case 2: blend_columns(line, stride, across, 2, left, out, target, next); break;
        case 3: blend_columns(line, stride, across, 3, left, out, target, next); break;
        case 4: blend_columns(line, stride, across, 4, left, out, target, next); break;
        default: blend_columns(line, stride, across, across.taps, left, out, target, next);
        }
    }
}
