# Optical flow: a pyramid's levels, corners, and Lucas and Kanade's steps.

cdef enum:
    COLUMNS = 12  # of a patch: a whole number of vectors
    ROWS = 9
    AREA = COLUMNS * ROWS
    WIDE = COLUMNS + 2  # with a rim, for the slopes
    TALL = ROWS + 2
    STEPS = 6


def smoothed(const float[:, ::1] grey not None, bint halved):
    """The picture under a 1-2-1 blur; if `halved`, every second pixel of that."""
    cdef Py_ssize_t height = grey.shape[0], width = grey.shape[1], x, y, row
    if not (height and width):
        raise ValueError("a picture needs at least one pixel")
    result = np.empty(((height + halved) >> halved, (width + halved) >> halved), np.float32)
    cdef float[:, ::1] blurred = result
    cdef float[::1] scratch = np.empty(width + 2, np.float32)
    cdef float *line = &scratch[0]
    cdef float *out
    cdef const float *above
    cdef const float *own
    cdef const float *below
    with nogil:
        for row in range(blurred.shape[0]):
            y, out = row << halved, &blurred[row, 0]
            above, own, below = &grey[max(y - 1, 0), 0], &grey[y, 0], &grey[min(y + 1, height - 1), 0]
            for x in range(width):
                line[x + 1] = (above[x] + own[x] + own[x] + below[x]) * <float>0.0625
            line[0], line[width + 1] = line[1], line[width]
            if halved:
                for x in range(blurred.shape[1]):
                    out[x] = line[2 * x] + line[2 * x + 1] + line[2 * x + 1] + line[2 * x + 2]
            else:
                for x in range(width):
                    out[x] = line[x] + line[x + 1] + line[x + 1] + line[x + 2]
    return result


def best_corners(const float[:, ::1] grey not None, Py_ssize_t wide, Py_ssize_t tall):
    """For each cell of so many second pixels: the x and y of its best corner, and Shi and
    Tomasi's measure of it, in squared grey levels a pixel."""
    cdef Py_ssize_t height = (grey.shape[0] + 1) // 2, width = (grey.shape[1] + 1) // 2, x, y
    if not (height and width and wide > 0 and tall > 0):
        raise ValueError("a picture and a cell each need a pixel")
    products = np.zeros((3, height, width), np.float32)
    cdef float[:, :, ::1] each = products
    cdef float across, down, strength
    for y in range(1, grey.shape[0] // 2):
        for x in range(1, grey.shape[1] // 2):
            across = grey[2 * y, 2 * x + 1] - grey[2 * y, 2 * x - 1]
            down = grey[2 * y + 1, 2 * x] - grey[2 * y - 1, 2 * x]
            each[0, y, x], each[1, y, x], each[2, y, x] = across * across, across * down, down * down

    cdef float[:, ::1] xx, xy, yy
    xx, xy, yy = [smoothed(product, False) for product in products]
    result = np.full((height // tall, width // wide, 3), -1.0)
    cdef double[:, :, ::1] cells = result
    cdef double *best
    cdef Py_ssize_t column
    for y in range(cells.shape[0] * tall):
        for column in range(cells.shape[1]):
            best = &cells[y // tall, column, 0]
            for x in range(column * wide, (column + 1) * wide):
                across, down = xx[y, x] - yy[y, x], 2 * xy[y, x]
                strength = (xx[y, x] + yy[y, x] - sqrtf(across * across + down * down)) / 8
                if strength > best[2]:
                    best[0], best[1], best[2] = 2 * x, 2 * y, strength
    return result.reshape(-1, 3)


def refine(
    const float[:, ::1] before not None,
    const float[:, ::1] after not None,
    const float[:, ::1] points not None,
    float[:, ::1] moves not None,
    float scale,
):
    """Improves each point's move in place, on a level that is `scale` times the points' size.
    Gives the share of each patch left unexplained.

    Patches are compared less their means, so that a change of exposure is not taken for movement.
    """
    if points.shape[1] != 2 or moves.shape[1] != 2 or moves.shape[0] != points.shape[0]:
        raise ValueError("each point needs an x, a y and a move")
    if not (before.shape[0] and before.shape[1] and after.shape[0] and after.shape[1]):
        raise ValueError("a picture needs at least one pixel")
    result = np.empty(points.shape[0], np.float32)
    cdef float[::1] unexplained = result
    cdef Level old = Level(&before[0, 0], before.shape[0], before.shape[1])
    cdef Level new = Level(&after[0, 0], after.shape[0], after.shape[1])
    cdef float[2] move
    cdef Py_ssize_t n
    with nogil:
        for n in range(points.shape[0]):
            move[0], move[1] = moves[n, 0] * scale, moves[n, 1] * scale
            unexplained[n] = follow(old, new, points[n, 0] * scale, points[n, 1] * scale, move)
            moves[n, 0], moves[n, 1] = move[0] / scale, move[1] / scale
    return result


cdef struct Level:
    const float *grey
    int height, width


cdef float follow(Level before, Level after, float x, float y, float *move) noexcept nogil:
    cdef float[WIDE * TALL] rimmed
    cdef float[AREA] old, new, across, down
    cdef float xx, xy, yy, along_x, along_y, step_x, step_y
    cdef int i, j, at
    cut(before, x, y, WIDE, TALL, rimmed)
    for j in range(ROWS):
        for i in range(COLUMNS):
            at = (j + 1) * WIDE + i + 1
            old[j * COLUMNS + i] = rimmed[at]
            across[j * COLUMNS + i] = (rimmed[at + 1] - rimmed[at - 1]) * <float>0.5
            down[j * COLUMNS + i] = (rimmed[at + WIDE] - rimmed[at - WIDE]) * <float>0.5
    centre(across)
    centre(down)
    xx, xy, yy = dot(across, across) + 4, dot(across, down), dot(down, down) + 4
    for j in range(STEPS):
        cut(after, x + move[0], y + move[1], COLUMNS, ROWS, new)
        for i in range(AREA):
            new[i] = old[i] - new[i]
        along_x, along_y = dot(across, new), dot(down, new)
        step_x = min(max((yy * along_x - xy * along_y) / (xx * yy - xy * xy), -2), 2)
        step_y = min(max((xx * along_y - xy * along_x) / (xx * yy - xy * xy), -2), 2)
        move[0] += step_x
        move[1] += step_y
        if fabsf(step_x) + fabsf(step_y) < 0.05:
            break
    centre(old)
    centre(new)
    return sqrtf(dot(new, new) / (dot(old, old) + 1))


cdef inline void cut(Level level, float x, float y, int wide, int tall, float *patch) noexcept nogil:
    """A rectangle whose middle is at x, y. Beyond the picture, its edge is repeated."""
    x = clamped(x - (wide - 1) / 2.0, -WIDE, level.width)
    y = clamped(y - (tall - 1) / 2.0, -WIDE, level.height)
    cdef int left = <int>(x + WIDE) - WIDE, top = <int>(y + WIDE) - WIDE, stride = level.width, i, j
    cdef float right = x - left, down = y - top
    cdef float[(WIDE + 1) * (TALL + 1)] repeated, lines
    cdef const float *row = repeated
    if 0 <= left < level.width - wide and 0 <= top < level.height - tall:
        row = level.grey + top * stride + left
    else:
        stride = wide + 1
        for j in range(tall + 1):
            for i in range(stride):
                repeated[j * stride + i] = level.grey[
                    min(max(top + j, 0), level.height - 1) * level.width
                    + min(max(left + i, 0), level.width - 1)
                ]
    for j in range(tall + 1):
        for i in range(wide):
            lines[j * wide + i] = row[i] + right * (row[i + 1] - row[i])
        row += stride
    for i in range(wide * tall):
        patch[i] = lines[i] + down * (lines[i + wide] - lines[i])


cdef inline float dot(const float *one, const float *other) noexcept nogil:
    cdef float[AREA] products
    cdef int i
    for i in range(AREA):
        products[i] = one[i] * other[i]
    return sum_of(products)


cdef inline void centre(float *patch) noexcept nogil:
    cdef float mean = sum_of(patch) / <int>AREA
    cdef int i
    for i in range(AREA):
        patch[i] -= mean


cdef inline float sum_of(const float *patch) noexcept nogil:
    """Column by column, so that the sums can be vectorised."""
    cdef float[COLUMNS] sums
    cdef float total = 0
    cdef int i, j
    for i in range(COLUMNS):
        sums[i] = patch[i]
    for j in range(1, ROWS):
        for i in range(COLUMNS):
            sums[i] += patch[j * COLUMNS + i]
    for i in range(0, COLUMNS, 4):
        total += (sums[i] + sums[i + 1]) + (sums[i + 2] + sums[i + 3])
    return total
