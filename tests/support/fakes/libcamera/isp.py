"""The bytes that a Pi's image processor makes of a scene, for one of libcamera's streams."""

import numpy as np

_BYTE_ORDER = {"RGB888": [2, 1, 0], "BGR888": [0, 1, 2], "XBGR8888": [0, 1, 2, 0]}
_RED_AND_BLUE_WEIGHTS = {"Rec601": (0.299, 0.114), "Rec709": (0.2126, 0.0722)}
_ROW_ALIGNMENT = 128
_PART_BYTES, _NOISY_FRAMES = 1 << 19, 7
_NOISE = np.random.default_rng(0).integers(0, 2, _PART_BYTES + _NOISY_FRAMES, np.uint8)


def layout(stream):
    """The stride, which is always longer than the picture, and the size of a buffer."""
    name, (width, height) = str(stream.pixel_format), stream.size.to_tuple()
    row_bytes = width * len(_BYTE_ORDER.get(name, [0]))
    stride = (row_bytes // _ROW_ALIGNMENT + 1) * _ROW_ALIGNMENT
    return stride, stride * height * (3 if name == "YUV420" else 2) // 2


def render(scene, view, stream, turned):
    """A buffer that shows the middle of `view`, in the stream's shape."""
    (width, height), (left, top, across, down) = stream.size.to_tuple(), view
    scale = min(across / width, down / height)
    rows = top + down / 2 + (np.arange(height) - height / 2) * scale
    columns = left + across / 2 + (np.arange(width) - width / 2) * scale
    rgb = scene[rows.astype(int) % len(scene)][:, columns.astype(int)]
    if turned:
        rgb = rgb[::-1, ::-1]
    if str(stream.pixel_format) == "YUV420":
        planes = zip(_yuv(rgb, stream.color_space), (1, 2, 2), strict=True)
        flat = [_padded(plane, stream.stride // shrink).ravel() for plane, shrink in planes]
        return np.concatenate(flat).reshape(-1, stream.stride)
    pixels = rgb[..., _BYTE_ORDER[str(stream.pixel_format)]]
    return _padded(pixels.reshape(height, -1), stream.stride)


def parts(picture):
    flat = picture.ravel()
    return (flat[at : at + _PART_BYTES] for at in range(0, len(flat), _PART_BYTES))


def with_noise(picture, frame):
    return (part ^ _NOISE[frame % _NOISY_FRAMES :][: len(part)] for part in parts(picture))


def _padded(rows, stride):
    return np.pad(rows, ((0, 0), (0, stride - rows.shape[1])), constant_values=0xA5)


def _yuv(rgb, space):
    red, green, blue = (rgb[..., channel] / np.float32(255) for channel in range(3))
    kr, kb = _RED_AND_BLUE_WEIGHTS[space.ycbcrEncoding.name]
    black, white, chroma = (16, 235, 112) if space.range.name == "Limited" else (0, 255, 127)
    luma = kr * red + (1 - kr - kb) * green + kb * blue
    u, v = ((own - luma)[::2, ::2] / (1 - k) * chroma + 128 for own, k in ((blue, kb), (red, kr)))
    return [plane.round().astype(np.uint8) for plane in (black + (white - black) * luma, u, v)]
