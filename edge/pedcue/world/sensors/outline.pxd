# Geometry of outlines, which are boxes on an upright cylinder around the camera. Left and right
# are radians to the right of the camera's heading; top and bottom are slopes, in metres down for
# each metre of range. So a person's outline is their size over their range, in any direction.
# All functions are inline, so there is no .pyx.

cdef struct Outline:
    double left, top, right, bottom


cdef struct Sides:
    bint left, top, right, bottom


cdef inline double width_of(Outline outline) noexcept:
    return outline.right - outline.left


cdef inline double height_of(Outline outline) noexcept:
    return outline.bottom - outline.top


cdef inline double area_of(Outline outline) noexcept:
    return width_of(outline) * height_of(outline)


cdef inline double azimuth_of(Outline outline) noexcept:
    """The azimuth of its middle, in radians to the left of the camera's heading."""
    return (outline.left + outline.right) / -2


cdef inline double intersection(Outline a, Outline b) noexcept:
    cdef double width = min(a.right, b.right) - max(a.left, b.left)
    cdef double height = min(a.bottom, b.bottom) - max(a.top, b.top)
    return max(width, 0) * max(height, 0)


cdef inline double iou(Outline a, Outline b) noexcept:
    cdef double shared = intersection(a, b)
    return shared / max(area_of(a) + area_of(b) - shared, 1e-12)
