/* The records and limits of a .crpf file. The backbone's sections are named stem_*.
 * docs/reference/format.md describes the file; layout.py holds the same records for NumPy. */
#ifndef CRPF_FORMAT_H
#define CRPF_FORMAT_H

#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "a .crpf file is little-endian and is used in place"
#endif

enum {
    CRPF_VERSION = 2,
    CRPF_ALIGN = 64,
    CRPF_LANES = 4,          /* filters that a kernel sums side by side */
    CRPF_CHUNK = 32,         /* bytes that each of them reads in one step */
    CRPF_REACH_ONE = 1 << 15,

    CRPF_MAX_SIDE_PX = 256,
    CRPF_MAX_FEATURES = 1 << 16,
    CRPF_MAX_FILTERS = 1024,
    CRPF_MAX_OUTPUTS = 256,
    CRPF_MAX_BINS = 1024,
    CRPF_MAX_TREES = 4096,
    CRPF_MAX_HISTOGRAMS = 1 << 20,
    CRPF_MAX_BOXES_PER_TEST = 64,
    /* 2048 steps * 32 bytes * 127 * 128 < 2^30, so a sum and its bias fit 32 bits. */
    CRPF_MAX_STEPS = 2048,
    CRPF_MAX_BIAS = 1 << 30,

    CRPF_BACKBONE_INPUT_ZERO = 64,
    CRPF_MAX_BACKBONE_LAYERS = 128,
    CRPF_MAX_BACKBONE_SIZE = 7,
    CRPF_MAX_BACKBONE_VALUES = 1 << 24, /* of all its layers' outputs together */
    CRPF_MAX_BACKBONE_PRODUCTS = 1 << 30,
    /* 2^15 weights * 255 * 128 < 2^30, as above. */
    CRPF_MAX_BACKBONE_ROW = 1 << 15,
};

enum { CRPF_PIXELS, CRPF_GRADIENTS, CRPF_GREY, CRPF_HOG };
enum { CRPF_NETS, CRPF_THRESHOLDS, CRPF_BOX_SUMS };
enum { CRPF_CLASSES, CRPF_CIRCULAR, CRPF_LINEAR };
enum { CRPF_CONVOLUTION, CRPF_DEPTHWISE, CRPF_SUM };

typedef struct {
    uint16_t height_px, width_px, channels, cell_px;
} crpf_front;

typedef struct {
    char magic[4];
    uint32_t version, crc32, file_bytes;
    crpf_front front;
    float crop_height, crop_width, crop_centre_y;
    uint16_t splits, min_reach, projection_groups, boxes_per_test;
    uint32_t bins;
    /* Records in each section, in the order of the file. */
    uint32_t axes, mirror, roots, nets, children, groups, offsets, weights, tests, boxes,
        histograms, text, stem_layers, stem_rows, stem_weights;
} crpf_header;

typedef struct {
    uint32_t kind, bins;
    float first, step;
} crpf_axis;

typedef struct {
    uint32_t first_group, first_child;
    uint16_t filter_groups, outputs;
} crpf_net;

typedef struct {
    int32_t bias[CRPF_LANES], shift[CRPF_LANES];
    uint32_t first_step, steps;
} crpf_group;

typedef uint16_t crpf_offsets[CRPF_LANES];
typedef int8_t crpf_weights[CRPF_LANES][CRPF_CHUNK];

typedef struct {
    uint32_t value;
    int32_t threshold;
    uint32_t child[2];
} crpf_test;

typedef struct {
    uint32_t corner[4];
    int32_t weight;
} crpf_box;

typedef struct {
    uint16_t operation, size, stride, outputs, other, relu;
    int32_t zero_point;
    float scale;
} crpf_backbone_layer;

typedef struct {
    int32_t bias;
    float scale;
} crpf_backbone_row;

typedef struct {
    int height, width, depth;
} crpf_shape;

/* Pointers into the file's bytes. Only crpf_open makes one, so kernels need check nothing. */
typedef struct {
    const crpf_header *header;
    const crpf_axis *axes;
    const uint16_t *mirror;
    const uint32_t *roots;
    const crpf_net *nets;
    const uint32_t *children;
    const crpf_group *groups;
    const crpf_offsets *offsets;
    const crpf_weights *weights;
    const crpf_test *tests;
    const crpf_box *boxes;
    const uint16_t *histograms;
    const char *text;
    const crpf_backbone_layer *stem_layers;
    const crpf_backbone_row *stem_rows;
    crpf_shape shape;  /* of the channels that the splits read: the backbone's, if there is one */
    uint32_t features; /* bytes of them for one crop */
    uint32_t values;   /* numbers that tests read: the projection or the integral image */
    uint32_t histogram_count;
} crpf_model;

static inline uint32_t crpf_groups_for(uint32_t rows)
{
    return (rows + CRPF_LANES - 1) / CRPF_LANES;
}

static inline size_t crpf_aligned(size_t bytes)
{
    return (bytes + CRPF_ALIGN - 1) & ~(size_t)(CRPF_ALIGN - 1);
}

#endif
