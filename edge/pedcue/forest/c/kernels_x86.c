#include "kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2")))
#define AVX_VNNI __attribute__((target("avx2,avxvnni")))
#define AVX512_VNNI __attribute__((target("avx2,avx512vnni,avx512vl")))

/* Not __m256i, which GCC would copy from register to register at every step. */
typedef int32_t eight_sums __attribute__((vector_size(32)));

/* Adds one chunk's 32 products to eight sums. */
typedef eight_sums multiply_add(eight_sums sums, __m256i input, __m256i weights);

AVX2 static inline __m256i chunk_at(const uint8_t *input)
{
    return _mm256_loadu_si256((const __m256i *)input);
}

/* Each half of the result has the sums of that half of a, b, c and d. Quicker than hadd. */
AVX2 static inline __m256i interleaved_sums(eight_sums a, eight_sums b, eight_sums c, eight_sums d)
{
    __m256i ab = _mm256_add_epi32(_mm256_unpacklo_epi32((__m256i)a, (__m256i)b),
                                  _mm256_unpackhi_epi32((__m256i)a, (__m256i)b));
    __m256i cd = _mm256_add_epi32(_mm256_unpacklo_epi32((__m256i)c, (__m256i)d),
                                  _mm256_unpackhi_epi32((__m256i)c, (__m256i)d));
    return _mm256_add_epi32(_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd));
}

AVX2 static inline __attribute__((always_inline)) void
layer(multiply_add add, const crpf_model *model, const crpf_group *groups, uint32_t count,
      const uint8_t *input, int32_t *out)
{
    for (const crpf_group *group = groups; group < groups + count; group++, out += CRPF_LANES) {
        const crpf_offsets *offsets = model->offsets + group->first_step;
        const __m256i *weights = (const __m256i *)(model->weights + group->first_step);
        eight_sums a = {0}, b = a, c = a, d = a;
#pragma GCC unroll 2
        for (uint32_t left = group->steps; left; left--, offsets++, weights += CRPF_LANES) {
            uint32_t pairs[2]; /* loads are the limit, and this takes half as many */
            memcpy(pairs, offsets, sizeof pairs);
            a = add(a, chunk_at(input + (uint16_t)pairs[0]), weights[0]);
            b = add(b, chunk_at(input + (pairs[0] >> 16)), weights[1]);
            c = add(c, chunk_at(input + (uint16_t)pairs[1]), weights[2]);
            d = add(d, chunk_at(input + (pairs[1] >> 16)), weights[3]);
        }
        __m256i halves = interleaved_sums(a, b, c, d);
        __m128i sums =
            _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
        sums = _mm_add_epi32(sums, _mm_loadu_si128((const __m128i *)group->bias));
        sums = _mm_srav_epi32(sums, _mm_loadu_si128((const __m128i *)group->shift));
        _mm_storeu_si128((__m128i *)out, sums);
    }
}

AVX2 static inline eight_sums add_avx2(eight_sums sums, __m256i input, __m256i weights)
{
    __m256i pairs = _mm256_maddubs_epi16(input, weights);
    return sums + (eight_sums)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

AVX_VNNI static inline eight_sums add_avx_vnni(eight_sums sums, __m256i input, __m256i weights)
{
    return (eight_sums)_mm256_dpbusd_avx_epi32((__m256i)sums, input, weights);
}

AVX512_VNNI static inline eight_sums add_avx512_vnni(eight_sums sums, __m256i input, __m256i weights)
{
    return (eight_sums)_mm256_dpbusd_epi32((__m256i)sums, input, weights);
}

AVX2 void crpf_layer_avx2(const crpf_model *model, const crpf_group *groups, uint32_t count,
                          const uint8_t *input, int32_t *out)
{
    layer(add_avx2, model, groups, count, input, out);
}

AVX_VNNI void crpf_layer_avx_vnni(const crpf_model *model, const crpf_group *groups,
                                  uint32_t count, const uint8_t *input, int32_t *out)
{
    layer(add_avx_vnni, model, groups, count, input, out);
}

AVX512_VNNI void crpf_layer_avx512_vnni(const crpf_model *model, const crpf_group *groups,
                                        uint32_t count, const uint8_t *input, int32_t *out)
{
    layer(add_avx512_vnni, model, groups, count, input, out);
}

#endif
