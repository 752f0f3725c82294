/* Usage: kernel_rate MODEL. For each vector kernel, prints its name, the seconds for the filters of
 * the model's first net, the seconds for a contiguous dot product over as many bytes with the
 * same instructions, and the bytes. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Included, not linked, to reach each kernel's own multiply-add. */
#include "loader.h"
#include "kernels_arm.c"
#include "kernels_x86.c"

#if defined(__x86_64__)
#define DOT(name, attribute, add)                                                                 \
    attribute static int name(const void *input, const void *weights, size_t chunks)              \
    {                                                                                             \
        const __m256i *x = input, *w = weights;                                                   \
        eight_sums s[8] = {0};                                                                    \
        for (size_t i = 0; i + 8 <= chunks; i += 8)                                               \
            _Pragma("GCC unroll 8") for (int k = 0; k < 8; k++)                                   \
                s[k] = add(s[k], x[i % 128 + k], w[i + k]);                                       \
        return (int)(s[0] + s[1] + s[2] + s[3] + s[4] + s[5] + s[6] + s[7])[0];                   \
    }
DOT(dot_a, AVX2, add_avx2)
DOT(dot_b, AVX512_VNNI, add_avx512_vnni)
DOT(dot_c, AVX_VNNI, add_avx_vnni)
#define DOT_FOR(layer) (layer == crpf_layer_avx2 ? dot_a : layer == crpf_layer_avx_vnni ? dot_c : dot_b)
#else
#define DOT(name, attribute, add)                                                                 \
    attribute static int name(const void *input, const void *weights, size_t chunks)              \
    {                                                                                             \
        const int8_t *x = input, *w = weights;                                                    \
        int32x4_t s[8] = {0};                                                                     \
        for (size_t i = 0; i + 8 <= chunks; i += 8)                                               \
            _Pragma("GCC unroll 8") for (int k = 0; k < 8; k++)                                   \
                s[k] = add(s[k], x + (i % 128 + k) * CRPF_CHUNK, w + (i + k) * CRPF_CHUNK);       \
        return vaddvq_s32(s[0] + s[1] + s[2] + s[3] + s[4] + s[5] + s[6] + s[7]);                 \
    }
DOT(dot_a, , add_neon)
DOT(dot_b, DOTPROD, add_dotprod)
#define DOT_FOR(layer) (layer == crpf_layer_neon ? dot_a : dot_b)
#endif

enum { ROUNDS = 201, REPEATS = 200, MAX_BYTES = 64 << 20 };

static double now_s(void)
{
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return (double)t.tv_sec + t.tv_nsec * 1e-9;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *spans_s)
{
    qsort(spans_s, ROUNDS, sizeof *spans_s, by_value);
    return spans_s[ROUNDS / 2];
}

int main(int argc, char **argv)
{
    static _Alignas(CRPF_ALIGN) uint8_t bytes[MAX_BYTES], input[CRPF_MAX_FEATURES + CRPF_CHUNK];
    static int32_t out[CRPF_MAX_FILTERS];
    crpf_model m;
    if (argc != 2 || crpf_open(bytes, fread(bytes, 1, MAX_BYTES, fopen(argv[1], "rb")), &m))
        return 1;
    size_t chunks = 0; /* those that only pad a group are no work done */
    uint32_t groups = m.nets[0].filter_groups;
    for (uint32_t i = 0; i < m.groups[groups].first_step * CRPF_LANES; i++) {
        int any = 0;
        for (int k = 0; k < CRPF_CHUNK; k++)
            any |= m.weights[i / CRPF_LANES][i % CRPF_LANES][k];
        chunks += any != 0;
    }
    crpf_kernel kernels[CRPF_MAX_KERNELS];
    for (int k = 1, count = crpf_kernels(kernels); k < count; k++) {
        int (*volatile dot)(const void *, const void *, size_t) = DOT_FOR(kernels[k].layer);
        double ours_s[ROUNDS], limit_s[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            double start_s = now_s();
            for (int i = 0; i < REPEATS; i++)
                kernels[k].layer(&m, m.groups, groups, input, out);
            double between_s = now_s();
            for (int i = 0; i < REPEATS; i++)
                dot(input, m.weights, chunks);
            limit_s[round] = (now_s() - between_s) / REPEATS;
            ours_s[round] = (between_s - start_s) / REPEATS;
        }
        printf("%s %g %g %zu\n", kernels[k].name, median(ours_s), median(limit_s), chunks * CRPF_CHUNK);
    }
    return 0;
}
