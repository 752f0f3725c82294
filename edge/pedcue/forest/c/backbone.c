#include "backbone.h"

#include <string.h>

typedef struct {
    crpf_shape shape;
    float scale;
} tensor;

/* What the layers so far have used. They take rows and weights once each and in order. */
typedef struct {
    uint64_t rows, weights, values, products;
} tally;

/* False for NaN too. */
static bool between(float value, float low, float high)
{
    return value >= low && value <= high;
}

static uint64_t values_in(crpf_shape shape)
{
    return (uint64_t)shape.height * (uint64_t)shape.width * (uint64_t)shape.depth;
}

/* The ranges of scales here and below lie inside those that LiteRT's int8 kernels accept. */
static bool sum_ok(tensor a, tensor b, tensor out)
{
    return !memcmp(&a.shape, &out.shape, sizeof out.shape) &&
           !memcmp(&b.shape, &out.shape, sizeof out.shape) &&
           between(a.scale / out.scale, 0x1p-9f, 0x1p7f) &&
           between(b.scale / out.scale, 0x1p-9f, 0x1p7f);
}

static bool convolution_ok(const crpf_model *m, const crpf_backbone_layer *layer, tensor in,
                           tensor out, tally *used)
{
    bool depthwise = layer->operation == CRPF_DEPTHWISE;
    uint64_t row = (uint64_t)layer->size * layer->size * (depthwise ? 1 : (uint64_t)in.shape.depth);
    if ((depthwise && layer->outputs != in.shape.depth) || row > CRPF_MAX_BACKBONE_ROW ||
        layer->outputs > m->header->stem_rows - used->rows)
        return false;
    for (uint32_t i = 0; i < layer->outputs; i++) {
        const crpf_backbone_row *each = &m->stem_rows[used->rows++];
        if (each->bias < -CRPF_MAX_BIAS || each->bias > CRPF_MAX_BIAS ||
            !between(in.scale * each->scale / out.scale, 0x1p-30f, 0x1p7f))
            return false;
    }
    used->weights += row * layer->outputs;
    used->products += row * values_in(out.shape);
    return true;
}

static bool record_ok(const crpf_backbone_layer *layer)
{
    return layer->operation <= CRPF_SUM && layer->size % 2 &&
           layer->size <= CRPF_MAX_BACKBONE_SIZE && layer->stride >= 1 && layer->stride <= 2 &&
           layer->outputs >= 1 && layer->relu <= 1 &&
           layer->zero_point >= INT8_MIN && layer->zero_point <= INT8_MAX &&
           between(layer->scale, 0x1p-20f, 0x1p20f);
}

bool crpf_backbone_ok(const crpf_model *m, crpf_shape *shape)
{
    const crpf_header *h = m->header;
    if (h->stem_layers > (h->version > 1 ? CRPF_MAX_BACKBONE_LAYERS : 0))
        return false;
    tensor tensors[CRPF_MAX_BACKBONE_LAYERS + 1] = {{*shape, 1}};
    tally used = {0};
    for (uint32_t i = 0; i < h->stem_layers; i++) {
        const crpf_backbone_layer *layer = &m->stem_layers[i];
        if (!record_ok(layer) || layer->other > i)
            return false;
        *shape = (crpf_shape){(shape->height - 1) / layer->stride + 1,
                              (shape->width - 1) / layer->stride + 1, layer->outputs};
        tensor in = tensors[i], out = tensors[i + 1] = (tensor){*shape, layer->scale};
        used.values += values_in(*shape);
        if (layer->operation == CRPF_SUM ? !sum_ok(in, tensors[layer->other], out)
                                         : !convolution_ok(m, layer, in, out, &used))
            return false;
        /* The last layer's ReLU makes bytes of 0 to 127, as the splits need. */
        if (i + 1 == h->stem_layers && (!layer->relu || layer->zero_point))
            return false;
    }
    return used.rows == h->stem_rows && used.weights == h->stem_weights &&
           used.values <= CRPF_MAX_BACKBONE_VALUES && used.products <= CRPF_MAX_BACKBONE_PRODUCTS &&
           values_in(*shape) <= CRPF_MAX_FEATURES;
}
