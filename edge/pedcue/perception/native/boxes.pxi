# From a detector's overlapping candidates to one box for each person.


def suppress(const float[:, ::1] boxes not None, const float[::1] scores not None, float same_iou, float voting_iou):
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
    return shared / (
        (one[2] - one[0]) * (one[3] - one[1]) + (other[2] - other[0]) * (other[3] - other[1]) - shared
    )
