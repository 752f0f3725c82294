# A look's boxes as directions from the camera, and the way back to pixels. The middle of each
# side goes through the lens, and all boxes go in one call.

cdef double EDGE_SHARE = 0.004  # a box this near the frame's edge is taken to be cut by it
cdef double FAR_OUTSIDE_PX = 1e6


# In pixels, or as an outline: in slopes, to the right and down for each metre forward.
cdef struct Box:
    double left, top, right, bottom


cdef struct Sides:
    bint left, top, right, bottom


cdef inline double width_of(Box box) noexcept:
    return box.right - box.left


cdef inline double height_of(Box box) noexcept:
    return box.bottom - box.top


cdef inline double area_of(Box box) noexcept:
    return width_of(box) * height_of(box)


cdef inline double bearing_of(Box outline) noexcept:
    """As a slope to the left."""
    return (outline.left + outline.right) / -2


cdef inline double intersection(Box a, Box b) noexcept:
    width = min(a.right, b.right) - max(a.left, b.left)
    height = min(a.bottom, b.bottom) - max(a.top, b.top)
    return max(width, 0) * max(height, 0)


cdef inline double iou(Box a, Box b) noexcept:
    shared = intersection(a, b)
    return shared / max(area_of(a) + area_of(b) - shared, 1e-12)


@cython.final
cdef class Detection:
    cdef object sighting
    cdef Box outline
    cdef Sides cut  # by the frame's edge or the bonnet
    cdef double score
    cdef bint given  # it came with its id
    cdef long long id
    cdef bint taken  # by a track


cdef double or_nan(reading):
    return NAN if reading is None else reading


cdef list detections_of(sightings, lens, double bonnet):
    """Leaves out boxes with nothing inside the frame."""
    if not sightings:
        return []
    cdef double width, height, left, top, right, bottom, focal_px = lens.focal_px
    cdef Detection detection
    width, height = lens.size_px
    edge = EDGE_SHARE * height
    detections, middles = [], []
    for sighting in sightings:
        left, top, right, bottom = sighting.box
        left, right = clip(left, 0, width), clip(right, 0, width)
        top, bottom = clip(top, 0, height), clip(bottom, 0, height)
        x, y = (left + right) / 2, (top + bottom) / 2
        middles += (left, y, x, top, right, y, x, bottom)
        detection = Detection()
        detection.sighting, detection.score = sighting, sighting.score
        detection.given, detection.id = sighting.id is not None, sighting.id or 0
        detection.cut = Sides(
            left < edge, top < edge, width - right < edge, height * (1 - bonnet) - bottom < edge
        )
        detections.append(detection)

    inside = []
    slopes = lens.directions(np.array(middles).reshape(-1, 2)).reshape(-1, 8).tolist()
    for detection, each in zip(detections, slopes):
        detection.outline = Box(-<double>each[0], each[3], -<double>each[4], each[7])
        if min(width_of(detection.outline), height_of(detection.outline)) * focal_px > 0.5:
            inside.append(detection)
    return inside


cdef tuple sides_of(Box box):
    return box.left, box.top, box.right, box.bottom


cdef list in_pixels(list outlines, lens):
    """From the sides of outlines to those of boxes, which may reach outside the frame."""
    cdef double left, top, right, bottom
    if not outlines:
        return []
    middles, boxes = [], []
    for left, top, right, bottom in outlines:
        x, y = (left + right) / 2, (top + bottom) / 2
        middles += (1.0, -left, y, 1.0, -x, top, 1.0, -right, y, 1.0, -x, bottom)
    pixels = lens.pixels(np.array(middles).reshape(-1, 3)).reshape(-1, 8).tolist()
    for (left, top, right, bottom), each in zip(outlines, pixels):
        left, top = or_outside(each[0], left), or_outside(each[3], top)
        right, bottom = or_outside(each[4], right), or_outside(each[7], bottom)
        boxes.append((left, top, right, bottom))
    return boxes


cdef double or_outside(double pixel, double slope) noexcept:
    """What the lens cannot show lies far off to its own side."""
    return ((slope > 0) - (slope < 0)) * FAR_OUTSIDE_PX if isnan(pixel) else pixel
