# cython: boundscheck=False, wraparound=False
"""A thin layer over the C: checked views in, the GIL released, results in the caller's array."""

import numpy as np

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

cdef extern from "stdlib.h" nogil:
    void *aligned_alloc(size_t, size_t)

cdef extern from "loader.h" nogil:
    enum: CRPF_ALIGN
    ctypedef struct crpf_front:
        uint16_t height_px, width_px, channels, cell_px
    ctypedef struct crpf_shape:
        int height, width, depth
    ctypedef struct crpf_header:
        uint32_t bins
    ctypedef struct crpf_model:
        const crpf_header *header
    const char *crpf_open(const uint8_t *, size_t, crpf_model *)
    size_t crpf_aligned(size_t)

cdef extern from "predict.h" nogil:
    enum: CRPF_MAX_KERNELS
    ctypedef struct crpf_layer:
        pass
    ctypedef struct crpf_kernel:
        const char *name
        crpf_layer *layer
    int crpf_kernels(crpf_kernel *)
    size_t crpf_input_bytes(const crpf_model *)
    size_t crpf_predict_scratch_bytes(const crpf_model *)
    void crpf_predict(const crpf_model *, crpf_layer *, const uint8_t *, size_t, uint64_t *, void *)

cdef extern from "channels.h" nogil:
    crpf_shape crpf_channels_shape(crpf_front)
    size_t crpf_channels_scratch_bytes(crpf_front)
    void crpf_channels(crpf_front, const uint8_t *, uint8_t *, void *)
    void crpf_mirror_channels(crpf_front, const uint8_t *, uint8_t *)

cdef extern from "resample.h" nogil:
    ctypedef struct crpf_image:
        uint8_t *pixels
        int height, width
        ptrdiff_t row_stride, pixel_stride
    size_t crpf_resample_scratch_bytes(crpf_image, crpf_image)
    void crpf_resample(crpf_image, const float *, crpf_image, void *)

cdef crpf_kernel kernels[CRPF_MAX_KERNELS]
KERNELS = tuple([kernels[i].name.decode() for i in range(crpf_kernels(kernels))])


cdef class Scratch:
    """Aligned bytes that live as long as this does."""

    cdef uint8_t *start

    def __cinit__(self, size_t size):
        self.start = <uint8_t *>aligned_alloc(CRPF_ALIGN, crpf_aligned(size + 1))
        if self.start == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.start)


cdef class CheckedFile:
    """It keeps its own copy of the file's bytes, so that they cannot change after the check."""

    cdef Scratch data
    cdef Py_ssize_t size
    cdef crpf_model model
    cdef list spare_scratch  # one for each thread that has voted at the same time as the others

    def __cinit__(self, const uint8_t[::1] data not None):
        self.data, self.size = Scratch(data.shape[0]), data.shape[0]
        memcpy(self.data.start, &data[0], data.shape[0])
        cdef const char *refusal = crpf_open(self.data.start, data.shape[0], &self.model)
        if refusal != NULL:
            raise ValueError(refusal.decode())
        self.spare_scratch = []

    def file_bytes(self):
        return (<char *>self.data.start)[: self.size]

    def vote(self, const uint8_t[:, :, :, ::1] inputs not None, str kernel):
        cdef size_t given = inputs.shape[1] * inputs.shape[2] * inputs.shape[3]
        cdef size_t needed = crpf_input_bytes(&self.model)
        if given != needed:
            raise ValueError(f"each input must be {needed} bytes, not {given}")
        cdef crpf_layer *layer = kernels[<int>KERNELS.index(kernel)].layer
        result = np.empty((inputs.shape[0], self.model.header.bins), np.uint64)
        cdef uint64_t[:, ::1] votes = result
        cdef Scratch scratch = (
            self.spare_scratch.pop()
            if self.spare_scratch
            else Scratch(crpf_predict_scratch_bytes(&self.model))
        )
        with nogil:
            crpf_predict(
                &self.model, layer, &inputs[0, 0, 0, 0], inputs.shape[0], &votes[0, 0],
                scratch.start,
            )
        self.spare_scratch.append(scratch)
        return result


def channels_shape(uint16_t height_px, uint16_t width_px, uint16_t kind, uint16_t cell_px):
    cdef crpf_shape shape = crpf_channels_shape(crpf_front(height_px, width_px, kind, cell_px))
    return shape.height, shape.width, shape.depth


def channels(
    const uint8_t[:, :, :, ::1] crops not None,
    uint16_t height_px,
    uint16_t width_px,
    uint16_t kind,
    uint16_t cell_px,
    const uint8_t[::1] mirrored=None,
):
    cdef crpf_front front = crpf_front(height_px, width_px, kind, cell_px)
    shape = channels_shape(height_px, width_px, kind, cell_px)
    if 0 in shape:
        raise ValueError("no such front end")
    given = (crops.shape[1], crops.shape[2], crops.shape[3])
    if given != (height_px, width_px, 3):
        raise ValueError(f"each crop must be {(height_px, width_px, 3)}, not {given}")
    cdef bint mirrors = mirrored is not None
    if mirrors and mirrored.shape[0] != crops.shape[0]:
        raise ValueError("each crop needs one flag")
    result = np.empty((crops.shape[0], *shape), np.uint8)
    cdef uint8_t[:, :, :, ::1] out = result
    cdef Scratch scratch = Scratch(crpf_channels_scratch_bytes(front))
    cdef Scratch plain = Scratch(shape[0] * shape[1] * shape[2])
    cdef Py_ssize_t i
    with nogil:
        for i in range(crops.shape[0]):
            if mirrors and mirrored[i]:
                crpf_channels(front, &crops[i, 0, 0, 0], plain.start, scratch.start)
                crpf_mirror_channels(front, plain.start, &out[i, 0, 0, 0])
            else:
                crpf_channels(front, &crops[i, 0, 0, 0], &out[i, 0, 0, 0], scratch.start)
    return result


def resample(
    const uint8_t[:, :, :] image not None,
    const float[:, ::1] regions not None,
    uint8_t[:, :, :, :] out not None,
):
    if image.shape[2] != 3 or image.strides[2] != 1 or image.strides[1] < 3:
        raise ValueError("the image must be [height, width, 3], each pixel's bytes side by side")
    if out.shape[3] != 3 or out.strides[3] != 1:
        raise ValueError("the crops must be [N, height, width, 3], each pixel's bytes side by side")
    if regions.shape[1] != 4 or regions.shape[0] != out.shape[0]:
        raise ValueError("each crop needs one region of four numbers")
    if not (image.shape[0] and image.shape[1] and out.shape[1] and out.shape[2]):
        raise ValueError("an image needs at least one pixel")
    cdef crpf_image source = crpf_image(
        <uint8_t *>&image[0, 0, 0], image.shape[0], image.shape[1],
        image.strides[0], image.strides[1],
    )
    cdef crpf_image target = crpf_image(
        NULL, out.shape[1], out.shape[2], out.strides[1], out.strides[2]
    )
    cdef Scratch scratch = Scratch(crpf_resample_scratch_bytes(source, target))
    cdef Py_ssize_t i
    with nogil:
        for i in range(out.shape[0]):
            target.pixels = &out[i, 0, 0, 0]
            crpf_resample(source, &regions[i, 0], target, scratch.start)
