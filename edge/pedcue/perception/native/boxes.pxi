# From a detector's grids to candidates, and from those to one box for each person.


def candidates(
    const float[:, :, :] logits not None,
    const float[:, :, :] codes not None,
    (float, float) logit_scaling,
    (float, float) code_scaling,
    float stride,
    float weakest_logit,
):
    """The box and the score of each cell whose logit is high enough.

    A scaling is a factor and then an offset. It turns what is stored into a logit, or into the
    distance in strides from the cell's centre to a side of its box.
    """
    cdef Py_ssize_t rows = logits.shape[0], columns = logits.shape[1], x, y, side, count = 0
    if not logits.shape[2] or codes.shape[2] != 4:
        raise ValueError("each cell needs a logit and four sides")
    if codes.shape[0] != rows or codes.shape[1] != columns:
        raise ValueError("the two grids differ in size")
    found, probabilities = np.empty((rows * columns, 4), np.float32), np.empty(rows * columns, "f")
    cdef float[:, ::1] boxes = found
    cdef float[::1] scores = probabilities
    cdef float logit, centre, reach
    for y in range(rows):
        for x in range(columns):
            logit = logits[y, x, 0] * logit_scaling[0] + logit_scaling[1]
            if logit >= weakest_logit:
                for side in range(4):
                    centre = (y if side % 2 else x) + 0.5
                    reach = codes[y, x, side] * code_scaling[0] + code_scaling[1]
                    boxes[count, side] = (centre - reach if side < 2 else centre + reach) * stride
                scores[count] = 1 / (1 + exp(-logit))
                count += 1
    return found[:count], probabilities[:count]


def suppress(
    const float[:, ::1] boxes not None,
    const float[::1] scores not None,
    float same_iou,
    float voting_iou,
):
    """Candidates are sorted, best first. Gives the survivors' rows, and their voted boxes."""
    cdef Py_ssize_t count = scores.shape[0], best, other, side, kept = 0
    if boxes.shape[0] != count or boxes.shape[1] != 4:
        raise ValueError("each score needs a box")
    survivors, result = np.empty(count, np.intp), np.zeros((count, 4), np.float32)
    cdef Py_ssize_t[::1] rows = survivors
    cdef float[:, ::1] voted = result
    cdef uint8_t[::1] suppressed = np.zeros(count, np.uint8)
    cdef float overlap, vote, votes
    for best in range(count):
        if suppressed[best]:
            continue
        votes = 0
        for other in range(count):
            overlap = iou(&boxes[best, 0], &boxes[other, 0])
            suppressed[other] |= overlap >= same_iou
            if overlap >= voting_iou:
                vote = scores[other] * scores[other]
                votes += vote
                for side in range(4):
                    voted[kept, side] += vote * boxes[other, side]
        for side in range(4):
            voted[kept, side] /= votes
        rows[kept] = best
        kept += 1
    return survivors[:kept], result[:kept]


cdef inline float iou(const float *one, const float *other) noexcept nogil:
    cdef float width = min(one[2], other[2]) - max(one[0], other[0])
    cdef float height = min(one[3], other[3]) - max(one[1], other[1])
    cdef float shared = max(width, 0) * max(height, 0)
    return shared / (area(one) + area(other) - shared)


cdef inline float area(const float *box) noexcept nogil:
    return (box[2] - box[0]) * (box[3] - box[1])
