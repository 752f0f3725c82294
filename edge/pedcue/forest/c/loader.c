#include "loader.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "backbone.h"
#include "channels.h"

typedef struct {
    const uint8_t *bytes;
    uint64_t size, at;
} reader;

static const void *take(reader *file, uint32_t count, size_t record_bytes)
{
    const uint8_t *start = file->at <= file->size ? file->bytes + file->at : NULL;
    file->at += ((uint64_t)count * record_bytes + CRPF_ALIGN - 1) / CRPF_ALIGN * CRPF_ALIGN;
    return start;
}

/* Sections follow each other, so none can overlap another or leave a gap. */
static bool sections_fill_file(const uint8_t *bytes, size_t size, crpf_model *m)
{
    const crpf_header *h = m->header;
    reader file = {bytes, size, crpf_aligned(sizeof *h)};
    m->axes = take(&file, h->axes, sizeof *m->axes);
    m->mirror = take(&file, h->mirror, sizeof *m->mirror);
    m->roots = take(&file, h->roots, sizeof *m->roots);
    m->nets = take(&file, h->nets, sizeof *m->nets);
    m->children = take(&file, h->children, sizeof *m->children);
    m->groups = take(&file, h->groups, sizeof *m->groups);
    m->offsets = take(&file, h->offsets, sizeof *m->offsets);
    m->weights = take(&file, h->weights, sizeof *m->weights);
    m->tests = take(&file, h->tests, sizeof *m->tests);
    m->boxes = take(&file, h->boxes, sizeof *m->boxes);
    m->histograms = take(&file, h->histograms, sizeof *m->histograms);
    m->text = take(&file, h->text, sizeof *m->text);
    m->stem_layers = take(&file, h->stem_layers, sizeof *m->stem_layers);
    m->stem_rows = take(&file, h->stem_rows, sizeof *m->stem_rows);
    take(&file, h->stem_weights, sizeof(int8_t));
    return file.at == size && h->offsets == h->weights;
}

static bool front_ok(crpf_model *m)
{
    const crpf_header *h = m->header;
    m->shape = crpf_channels_shape(h->front);
    return m->shape.depth > 0 && h->crop_height >= 0.01f && h->crop_height <= 16 &&
           h->crop_width >= 0 && h->crop_width <= 16 && fabsf(h->crop_centre_y) <= 16;
}

static bool leaves_ok(crpf_model *m)
{
    const crpf_header *h = m->header;
    if (h->bins < 1 || h->bins > CRPF_MAX_BINS || h->histograms % h->bins ||
        (h->mirror && h->mirror != h->bins))
        return false;
    uint32_t start = 0;
    for (const crpf_axis *axis = m->axes; axis < m->axes + h->axes; start += axis++->bins) {
        if (axis->kind > CRPF_LINEAR || axis->bins < 2 || axis->bins > h->bins - start ||
            !isfinite(axis->first) || !isfinite(axis->step))
            return false;
        for (uint32_t bin = start; h->mirror && bin < start + axis->bins; bin++)
            if (m->mirror[bin] < start || m->mirror[bin] >= start + axis->bins)
                return false;
    }
    m->histogram_count = h->histograms / h->bins;
    return start == h->bins && m->histogram_count <= CRPF_MAX_HISTOGRAMS;
}

/* Layers use the groups, and groups the steps, once each and in order. That keeps this check,
 * and a prediction, linear in the size of the file. */
typedef struct {
    uint32_t group, step, child;
} cursor;

static bool layer_ok(const crpf_model *m, cursor *at, uint32_t groups, uint32_t input_bytes)
{
    if (groups > m->header->groups - at->group)
        return false;
    for (; groups; groups--) {
        const crpf_group *group = &m->groups[at->group++];
        if (group->first_step != at->step || group->steps > CRPF_MAX_STEPS ||
            group->steps > m->header->offsets - at->step)
            return false;
        at->step += group->steps;
        for (int lane = 0; lane < CRPF_LANES; lane++) {
            if (group->shift[lane] < 0 || group->shift[lane] > 31 ||
                group->bias[lane] < -CRPF_MAX_BIAS || group->bias[lane] > CRPF_MAX_BIAS)
                return false;
            for (uint32_t step = group->first_step; step < at->step; step++)
                if (m->offsets[step][lane] >= input_bytes)
                    return false;
        }
    }
    return true;
}

/* Every child lies after its parent, so every walk ends. */
static bool links_ok(const uint32_t *links, uint32_t count, uint32_t first, uint64_t end)
{
    for (uint32_t i = 0; i < count; i++)
        if (links[i] < first || links[i] >= end)
            return false;
    return true;
}

static bool nets_ok(const crpf_model *m, cursor *at)
{
    const crpf_header *h = m->header;
    if (h->tests || h->boxes || h->projection_groups || h->nets > m->histogram_count ||
        h->min_reach < 1)
        return false;
    for (uint32_t i = 0; i < h->nets; i++) {
        const crpf_net *net = &m->nets[i];
        uint32_t filters = (uint32_t)net->filter_groups * CRPF_LANES;
        if (net->first_group != at->group || net->first_child != at->child ||
            filters > CRPF_MAX_FILTERS || net->outputs < 1 || net->outputs > CRPF_MAX_OUTPUTS ||
            net->outputs > h->children - at->child ||
            !layer_ok(m, at, net->filter_groups, m->features) ||
            !layer_ok(m, at, crpf_groups_for(net->outputs), filters) ||
            !links_ok(m->children + at->child, net->outputs, i + 1, m->histogram_count))
            return false;
        at->child += net->outputs;
    }
    return links_ok(m->roots, h->roots, 0, m->histogram_count);
}

static bool tests_ok(crpf_model *m, cursor *at)
{
    const crpf_header *h = m->header;
    uint32_t choices;
    if (h->splits == CRPF_THRESHOLDS) {
        choices = m->values = (uint32_t)h->projection_groups * CRPF_LANES;
        if (h->boxes || !layer_ok(m, at, h->projection_groups, m->features))
            return false;
    } else {
        m->values = (uint32_t)((m->shape.height + 1) * (m->shape.width + 1) * m->shape.depth);
        if (h->projection_groups || h->boxes_per_test < 1 ||
            h->boxes_per_test > CRPF_MAX_BOXES_PER_TEST)
            return false;
        choices = h->boxes / h->boxes_per_test;
        for (uint32_t i = 0; i < h->boxes; i++)
            if (!links_ok(m->boxes[i].corner, 4, 0, m->values))
                return false;
    }
    uint64_t nodes = (uint64_t)h->tests + m->histogram_count;
    for (uint32_t i = 0; i < h->tests; i++)
        if (m->tests[i].value >= choices || !links_ok(m->tests[i].child, 2, i + 1, nodes))
            return false;
    return h->nets == 0 && links_ok(m->roots, h->roots, 0, nodes);
}

static bool splits_ok(crpf_model *m)
{
    const crpf_header *h = m->header;
    cursor at = {0};
    return h->roots >= 1 && h->roots <= CRPF_MAX_TREES && h->splits <= CRPF_BOX_SUMS &&
           (h->splits == CRPF_NETS ? nets_ok(m, &at) : tests_ok(m, &at)) &&
           at.group == h->groups && at.step == h->offsets && at.child == h->children;
}

const char *crpf_open(const uint8_t *bytes, size_t size, crpf_model *model)
{
    const crpf_header *header = (const crpf_header *)bytes;
    *model = (crpf_model){.header = header};
    if (size == 0)
        return "empty";
    if (memcmp(bytes, "CRPF", size < 4 ? size : 4))
        return "foreign";
    if (size >= offsetof(crpf_header, crc32) &&
        (header->version < 1 || header->version > CRPF_VERSION))
        return header->version > CRPF_VERSION ? "newer" : "foreign";
    if (size < sizeof *header || size < header->file_bytes)
        return "cut";
    if (size > header->file_bytes || !sections_fill_file(bytes, size, model))
        return "bad sections";
    if (!front_ok(model))
        return "bad front end";
    if (!crpf_backbone_ok(model, &model->shape))
        return "bad stem";
    model->features = (uint32_t)(model->shape.height * model->shape.width * model->shape.depth);
    if (!leaves_ok(model))
        return "bad leaves";
    return splits_ok(model) ? NULL : "bad splits";
}
