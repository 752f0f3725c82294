"""Image files and folders of them, upright and as 8-bit RGB."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from pedcue.errors import PedcueError
from pedcue.records import MAX_SIDE_PX, Frame, Image
from pedcue.sources.limits import check_size

IMAGE_SUFFIXES = frozenset(
    [".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".ras", ".tif", ".tiff", ".webp"]
)
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "SUN", "TIFF", "WEBP")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_image(path: Path) -> Image:
    try:
        with PIL.Image.open(path, formats=_FORMATS) as picture:
            if max(picture.size) > MAX_SIDE_PX:
                check_size(path, *picture.size)
            PIL.ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip, not scale
                return np.dstack([(np.asarray(picture) >> 8).astype(np.uint8)] * 3)
            return np.array(picture.convert("RGB"))
    except PIL.UnidentifiedImageError:
        raise PedcueError(f"{path}: not an image that can be read") from None
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise PedcueError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def list_images(folder: Path) -> list[Path]:
    """The folder's images, with frame2 before frame10. Other and hidden files are passed over."""
    images = [
        path
        for path in Path(folder).iterdir()
        if is_image(path) and not path.name.startswith(".") and path.is_file()
    ]
    return sorted(images, key=counting_order)


def read_folder(folder: Path, fps: float) -> Iterator[Frame]:
    paths = list_images(folder)
    if not paths:
        raise PedcueError(f"{folder}: no images in it ({', '.join(sorted(IMAGE_SUFFIXES))})")
    return (read_frame(path, index, index / fps) for index, path in enumerate(paths))


def read_frame(path: Path, index: int = 0, t_s: float = 0.0) -> Frame:
    frame = Frame(index, t_s, read_image(path))
    check_size(path, *frame.size_px)
    return frame


def counting_order(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)], path.name
