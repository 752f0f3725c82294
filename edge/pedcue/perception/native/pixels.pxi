# Readings of pictures and maps. Green stands in for grey.

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *) noexcept nogil

cdef enum:
    THIRD = 64  # of the weight that three rows share
    FURTHEST_MOVE = 6  # pixels


def reduced_green(const uint8_t[:, :, :] image not None, Py_ssize_t height, Py_ssize_t width):
    """Each pixel is the mean of its columns, in three rows that are weighted to its middle."""
    cdef Py_ssize_t rows = image.shape[0], columns = image.shape[1], stride = image.strides[1]
    if not (rows and columns and image.shape[2] == 3 and height > 0 and width > 0):
        raise ValueError("a picture needs at least one RGB pixel")
    result = np.empty((height, width), np.float32)
    cdef float[:, ::1] out = result
    edges = np.arange(1, width + 1) * (columns / <double>width)
    cdef const Py_ssize_t[::1] wholes = np.minimum(edges, columns).astype(np.intp)
    cdef const float[::1] parts = (edges - wholes).astype(np.float32)
    cdef uint32_t[::1] sums = np.zeros(columns + 2, np.uint32)
    cdef uint32_t *running = &sums[0]
    cdef const uint8_t *above
    cdef const uint8_t *own
    cdef const uint8_t *below
    cdef const uint8_t *coming[4]
    cdef double tall = rows / <double>height, middle
    cdef Py_ssize_t apart = max(1, <Py_ssize_t>(tall / 3 + 0.5)), x, y, at, row, whole, last
    cdef uint32_t total, upper
    cdef float share = width / (3.0 * THIRD * columns), part, owed
    with nogil:
        for y in range(height):
            middle = (y + 0.5) * tall
            row = <Py_ssize_t>middle
            upper = <uint32_t>(THIRD * (1 - 1.5 * (middle - row - 0.5) / apart) + 0.5)
            above = &image[max(row - apart, 0), 0, 1]
            below = &image[min(row + apart, rows - 1), 0, 1]
            own, total = &image[row, 0, 1], 0
            for x in range(columns):
                at = x * stride
                total += upper * above[at] + THIRD * own[at] + (2 * THIRD - upper) * below[at]
                running[x + 1] = total
            running[columns + 1], last, owed = total, 0, 0
            for x in range(4):  # a new frame is in no cache, so the next rows are fetched meanwhile
                row = <Py_ssize_t>(middle + tall) + (x % 3 - 1) * apart
                coming[x] = &image[min(max(row, 0), rows - 1), 0, 1]
            for x in range(width):
                whole = wholes[x]
                prefetch(coming[x & 3] + whole * stride)
                part = parts[x] * (running[whole + 1] - running[whole])
                out[y, x] = (running[whole] - running[last] + part - owed) * share
                last, owed = whole, part
    return result


def remapped(const uint8_t[:, :, :] image not None, const uint16_t[:, :, ::1] lookup not None):
    """Bilinear. `lookup` has an x and a y for each pixel, in sixteenths. Outside it gives grey."""
    if image.shape[2] != 3 or lookup.shape[2] != 2:
        raise ValueError("a picture needs RGB pixels, and each place an x and a y")
    if image.strides[2] != 1 or image.strides[1] != 3 or image.strides[0] < 3 * image.shape[1]:
        image = np.ascontiguousarray(image)
    result = np.empty((lookup.shape[0], lookup.shape[1], 3), np.uint8)
    cdef uint8_t[:, :, ::1] out = result
    cdef const uint8_t *first = &image[0, 0, 0]
    cdef const uint16_t *place = &lookup[0, 0, 0]
    cdef uint8_t *pixel = &out[0, 0, 0]
    cdef size_t x, y, down = image.strides[0]
    cdef size_t last_x = image.shape[1] - 1, last_y = image.shape[0] - 1
    cdef uint64_t right, low, upper, lower, even, odd, red_blue
    # Two pixels are read at once, and every other byte is weighed by one multiplication.
    cdef uint64_t alternate = 0x00FF00FF00FF00FF
    with nogil:
        for _ in range(lookup.shape[0] * lookup.shape[1]):
            x, y, right, low = place[0] >> 4, place[1] >> 4, place[0] & 15, place[1] & 15
            upper = lower = 0x727272727272
            if x < last_x and y < last_y:
                memcpy(&upper, first + y * down + 3 * x, 8)
                memcpy(&lower, first + (y + 1) * down + 3 * x - 2, 8)  # not past the last byte
                lower >>= 16
            even = (16 - low) * (upper & alternate) + low * (lower & alternate)
            odd = (16 - low) * (upper >> 8 & alternate) + low * (lower >> 8 & alternate)
            red_blue = (16 - right) * even + right * (odd >> 16)
            pixel[0], pixel[2] = red_blue >> 8, red_blue >> 24
            pixel[1] = ((16 - right) * odd + right * (even >> 32)) >> 8
            place, pixel = place + 2, pixel + 3
    return result


def light_and_bending(const uint8_t[:, :] grey not None, int black_below, Py_ssize_t reach):
    """The share of pixels that are not black, and the rows' bending over one pixel and `reach`."""
    cdef Py_ssize_t rows = grey.shape[0], columns = grey.shape[1], x, y, lit = 0
    cdef int[::1] row = np.empty(columns, np.intc)
    cdef double near = 0, far = 0
    if reach < 1 or not (rows and columns):
        raise ValueError("a picture needs at least one pixel, and so does the reach")
    for y in range(rows):
        for x in range(columns):
            row[x] = grey[y, x]
            lit += row[x] >= black_below
        near += bending(&row[0], columns, 1)
        far += bending(&row[0], columns, reach)
    return lit / <double>(rows * columns), near / rows, far / rows


cdef inline double bending(const int *row, Py_ssize_t length, Py_ssize_t reach) noexcept nogil:
    """Mean square of the second difference, to which an even slope of light adds nothing."""
    cdef Py_ssize_t x, count = length - 2 * reach
    cdef int bend
    cdef long long total = 0
    for x in range(count):
        bend = row[x] - 2 * row[x + reach] + row[x + 2 * reach]
        total += bend * bend
    return total / <double>count if count > 0 else 0


def interpolated(const float[:, :] grid not None, const double[:, ::1] places not None):
    """The grid between its cells, at [N, 2] shares of its width and height."""
    cdef Py_ssize_t rows = grid.shape[0], columns = grid.shape[1], n, left, top, right, bottom
    if not (rows and columns and places.shape[1] == 2):
        raise ValueError("a map needs a cell, and each place an x and a y")
    result = np.empty(places.shape[0])
    cdef double[::1] out = result
    cdef double x, y, upper, lower
    for n in range(places.shape[0]):
        x = clamped(places[n, 0] * columns - 0.5, 0, columns - 1)
        y = clamped(places[n, 1] * rows - 0.5, 0, rows - 1)
        left, top = <Py_ssize_t>x, <Py_ssize_t>y
        right, bottom = min(left + 1, columns - 1), min(top + 1, rows - 1)
        upper = grid[top, left] + (x - left) * (grid[top, right] - grid[top, left])
        lower = grid[bottom, left] + (x - left) * (grid[bottom, right] - grid[bottom, left])
        out[n] = upper + (y - top) * (lower - upper)
    return result


cdef inline double clamped(double value, double low, double high) noexcept nogil:
    """NaN becomes `low`."""
    return high if value > high else value if value > low else low


def changed_shares(
    const float[:, ::1] before not None,
    const float[:, ::1] after not None,
    float noise,
    Py_ssize_t tall,
    Py_ssize_t wide,
):
    """For every block of two by two tiles, the share of its pixels that have changed.

    A pixel has, if it is lighter or darker than it and all its neighbours were, by more than noise.
    """
    cdef Py_ssize_t rows = after.shape[0], columns = after.shape[1], x, y
    if before.shape[0] != rows or before.shape[1] != columns:
        raise ValueError("the pictures differ in size")
    if not (0 < 2 * tall <= rows and 0 < 2 * wide <= columns) or rows % tall or columns % wide:
        raise ValueError("tiles must fill the pictures, at least two each way")
    counts = np.zeros((rows // tall, columns), np.float32)
    cdef float[:, ::1] out = counts, ends = np.empty((2, columns), np.float32)
    cdef float *low = &ends[0, 0]
    cdef float *high = &ends[1, 0]
    cdef float least, most
    with nogil:
        for y in range(1, rows - 1):
            for x in range(columns):
                low[x] = min(before[y - 1, x], before[y, x], before[y + 1, x])
                high[x] = max(before[y - 1, x], before[y, x], before[y + 1, x])
            for x in range(1, columns - 1):
                least = min(low[x - 1], low[x], low[x + 1])
                most = max(high[x - 1], high[x], high[x + 1])
                out[y // tall, x] += (after[y, x] < least - noise) | (after[y, x] > most + noise)
    tiles = sum([counts[:, x::wide] for x in range(wide)])
    pairs = tiles[1:] + tiles[:tiles.shape[0] - 1]
    return (pairs[:, 1:] + pairs[:, :pairs.shape[1] - 1]) / (4 * tall * wide)


def sideways_moves(
    const float[:, ::1] before not None,
    const float[:, ::1] after not None,
    const float[:, ::1] boxes not None,
):
    """How far to the right each box's content has gone, by the least absolute difference."""
    cdef Py_ssize_t rows = after.shape[0], columns = after.shape[1], box, x, y, move, best
    if before.shape[0] != rows or before.shape[1] != columns or boxes.shape[1] != 4:
        raise ValueError("the pictures differ in size, or a box has not four sides")
    result = np.zeros(boxes.shape[0], np.float32)
    cdef float[::1] out = result
    cdef float costs[2 * FURTHEST_MOVE + 1]
    cdef float rise
    cdef Py_ssize_t left, top, right, bottom
    with nogil:
        for box in range(boxes.shape[0]):
            left = within(boxes[box, 0], FURTHEST_MOVE, columns - FURTHEST_MOVE)
            right = within(boxes[box, 2], FURTHEST_MOVE, columns - FURTHEST_MOVE)
            top, bottom = within(boxes[box, 1], 0, rows), within(boxes[box, 3], 0, rows)
            memset(costs, 0, sizeof(costs))
            for y in range(top, bottom):
                for x in range(left, right):
                    for move in range(2 * FURTHEST_MOVE + 1):
                        costs[move] += fabsf(after[y, x + move - FURTHEST_MOVE] - before[y, x])
            best = FURTHEST_MOVE
            for move in range(1, 2 * FURTHEST_MOVE):
                if costs[move] < costs[best]:
                    best = move
            # Between pixels, the cost falls and rises in straight lines.
            rise = max(costs[best - 1], costs[best + 1]) - costs[best]
            if rise > 0 and costs[best] <= min(costs[best - 1], costs[best + 1]):
                out[box] = best - FURTHEST_MOVE + (costs[best - 1] - costs[best + 1]) / (2 * rise)
    return result


cdef inline Py_ssize_t within(float value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    """The nearest whole number in this range; `low` for NaN, or if the range is empty."""
    return <Py_ssize_t>(min(value, <float>high) + 0.5) if value > low and high > low else low
