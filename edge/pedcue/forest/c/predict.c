#include "predict.h"

#include <stdbool.h>
#include <string.h>

#include "channels.h"

/* A view is a crop or its mirror image. This many pass through a net while its weights are in
 * the cache, so a frame's people read the model from memory once. */
enum { VIEWS = 16 };

static size_t feature_stride(const crpf_model *m)
{
    return crpf_aligned(m->features + CRPF_CHUNK);
}

static size_t state_bytes(const crpf_model *m)
{
    size_t words = m->header->splits == CRPF_NETS ? (size_t)VIEWS * m->histogram_count : m->values;
    return crpf_aligned(words * sizeof(uint32_t));
}

size_t crpf_predict_scratch_bytes(const crpf_model *m)
{
    return VIEWS * feature_stride(m) + state_bytes(m) +
           crpf_channels_scratch_bytes(m->header->front);
}

size_t crpf_input_bytes(const crpf_model *m)
{
    const crpf_header *h = m->header;
    return h->stem_layers ? m->features : (size_t)h->front.height_px * h->front.width_px * 3;
}

/* Limits the caller's channels to 0..127, as the kernels need, whatever its backbone gave. */
static inline void take_channels(const uint8_t *restrict in, uint32_t count, uint8_t *restrict out)
{
    for (uint32_t i = 0; i < count; i++)
        out[i] = in[i] & 127;
}

/* 2^(-x/256) in 1/32768, from a cubic that is exact at whole powers. */
static inline uint32_t half_power(uint32_t x)
{
    uint32_t fraction = x & 255, whole = x >> 8 < 16 ? x >> 8 : 16;
    uint32_t slope = 22659 - (fraction * (7573 - (fraction * 1298 >> 8)) >> 8);
    return (32768 - (fraction * slope >> 8)) >> whole;
}

/* Shares the reach of net `index` among its children, by the softmax of its outputs. */
static inline void split(const crpf_model *m, crpf_layer *layer, uint32_t index,
                         const uint8_t *features, uint32_t *reach)
{
    const crpf_net *net = &m->nets[index];
    const crpf_group *groups = m->groups + net->first_group;
    uint32_t filters = (uint32_t)net->filter_groups * CRPF_LANES, outputs = net->outputs;
    int32_t sums[CRPF_MAX_FILTERS];
    _Alignas(CRPF_CHUNK) uint8_t hidden[CRPF_MAX_FILTERS + CRPF_CHUNK];

    layer(m, groups, net->filter_groups, features, sums);
    for (uint32_t i = 0; i < filters; i++)
        hidden[i] = (uint8_t)(sums[i] < 0 ? 0 : sums[i] > 127 ? 127 : sums[i]);
    memset(hidden + filters, 0, CRPF_CHUNK);
    layer(m, groups + net->filter_groups, crpf_groups_for(outputs), hidden, sums);

    int32_t best = INT32_MIN;
    for (uint32_t k = 0; k < outputs; k++)
        best = sums[k] > best ? sums[k] : best;
    uint32_t odds[CRPF_MAX_OUTPUTS], total = 0;
    for (uint32_t k = 0; k < outputs; k++)
        total += odds[k] = half_power((uint32_t)best - (uint32_t)sums[k]);
    uint64_t share = ((uint64_t)reach[index] << 16) / total;
    for (uint32_t k = 0; k < outputs; k++)
        reach[m->children[net->first_child + k]] += (uint32_t)(odds[k] * share >> 16);
    reach[index] = 0;
}

static inline void add_histogram(const crpf_model *m, uint32_t index, uint32_t reach,
                                 uint64_t *restrict sums)
{
    uint32_t bins = m->header->bins;
    const uint16_t *histogram = m->histograms + (size_t)index * bins;
    for (uint32_t bin = 0; bin < bins; bin++)
        sums[bin] += (uint64_t)reach * histogram[bin];
}

/* Children follow their parents, so one sweep settles every reach. A net that is hardly
 * reached is not run: it keeps its reach, and answers with a histogram of its own. */
static inline void sweep_nets(const crpf_model *m, crpf_layer *layer, const uint8_t *features,
                              size_t views, uint32_t *reach)
{
    const crpf_header *h = m->header;
    size_t nodes = m->histogram_count;
    memset(reach, 0, views * nodes * sizeof *reach);
    for (size_t view = 0; view < views; view++)
        for (uint32_t tree = 0; tree < h->roots; tree++)
            reach[view * nodes + m->roots[tree]] += CRPF_REACH_ONE;
    for (uint32_t net = 0; net < h->nets; net++)
        for (size_t view = 0; view < views; view++)
            if (reach[view * nodes + net] >= h->min_reach)
                split(m, layer, net, features + view * feature_stride(m), reach + view * nodes);
}

static inline void integrate(crpf_shape shape, const uint8_t *features, int32_t *table)
{
    int depth = shape.depth, stride = (shape.width + 1) * depth;
    memset(table, 0, (size_t)stride * sizeof *table);
    for (int y = 0; y < shape.height; y++) {
        int32_t *row = table + (y + 1) * stride;
        memset(row, 0, (size_t)depth * sizeof *row);
        for (int i = depth; i < stride; i++)
            row[i] = row[i - depth] + *features++;
        for (int i = depth; i < stride; i++)
            row[i] += row[i - stride];
    }
}

static inline int64_t box_sum(const crpf_model *m, uint32_t index, const int32_t *table)
{
    uint32_t count = m->header->boxes_per_test;
    const crpf_box *boxes = m->boxes + (size_t)index * count;
    int64_t sum = 0;
    for (const crpf_box *box = boxes; box < boxes + count; box++)
        sum += (int64_t)box->weight * (table[box->corner[0]] - table[box->corner[1]] -
                                       table[box->corner[2]] + table[box->corner[3]]);
    return sum;
}

/* Several trees step together: their loads overlap, and no branch depends on the data. */
static inline void walk_tests(const crpf_model *m, const int32_t *values, uint64_t *sums)
{
    enum { ABREAST = 8 };
    const crpf_header *h = m->header;
    bool boxes = h->splits == CRPF_BOX_SUMS;
    for (uint32_t first = 0; first < h->roots; first += ABREAST) {
        uint32_t node[ABREAST], trees = h->roots - first < ABREAST ? h->roots - first : ABREAST;
        memcpy(node, m->roots + first, trees * sizeof *node);
        for (bool walking = h->tests > 0; walking;) {
            walking = false;
            for (uint32_t i = 0; i < trees; i++) {
                bool inner = node[i] < h->tests;
                const crpf_test *test = &m->tests[inner ? node[i] : 0];
                int64_t value = boxes ? box_sum(m, test->value, values) : values[test->value];
                uint32_t child = test->child[value > test->threshold];
                node[i] = inner ? child : node[i];
                walking |= node[i] < h->tests;
            }
        }
        for (uint32_t i = 0; i < trees; i++)
            add_histogram(m, node[i] - h->tests, 1, sums);
    }
}

static inline void sum_leaves(const crpf_model *m, crpf_layer *layer, const uint8_t *features,
                              size_t view, void *state, uint64_t *sums)
{
    const crpf_header *h = m->header;
    memset(sums, 0, h->bins * sizeof *sums);
    if (h->splits == CRPF_NETS) {
        const uint32_t *reach = (uint32_t *)state + view * m->histogram_count;
        for (uint32_t node = 0; node < m->histogram_count; node++)
            if (reach[node])
                add_histogram(m, node, reach[node], sums);
        return;
    }
    if (h->splits == CRPF_THRESHOLDS)
        layer(m, m->groups, h->projection_groups, features, state);
    else
        integrate(m->shape, features, state);
    walk_tests(m, state, sums);
}

CRPF_VECTORISED
void crpf_predict(const crpf_model *m, crpf_layer *layer, const uint8_t *inputs, size_t count,
                  uint64_t *votes, void *scratch)
{
    const crpf_header *h = m->header;
    size_t stride = feature_stride(m), per_crop = h->mirror && !h->stem_layers ? 2 : 1;
    uint8_t *features = scratch, *state = features + VIEWS * stride;
    memset(votes, 0, count * h->bins * sizeof *votes);

    for (size_t first = 0; first < count * per_crop; first += VIEWS) {
        size_t views = count * per_crop - first < VIEWS ? count * per_crop - first : VIEWS;
        for (size_t view = 0; view < views; view++) {
            uint8_t *out = features + view * stride;
            const uint8_t *input = inputs + (first + view) / per_crop * crpf_input_bytes(m);
            if (h->stem_layers)
                take_channels(input, m->features, out);
            else if (view % per_crop)
                crpf_mirror_channels(h->front, out - stride, out);
            else
                crpf_channels(h->front, input, out, state + state_bytes(m));
            memset(out + m->features, 0, CRPF_CHUNK);
        }
        if (h->splits == CRPF_NETS)
            sweep_nets(m, layer, features, views, (uint32_t *)state);
        for (size_t view = 0; view < views; view++) {
            uint64_t sums[CRPF_MAX_BINS], *out = votes + (first + view) / per_crop * h->bins;
            sum_leaves(m, layer, features + view * stride, view, state, sums);
            for (uint32_t bin = 0; bin < h->bins; bin++)
                out[view % per_crop ? m->mirror[bin] : bin] += sums[bin];
        }
    }
}
