"""Labels on a picture, placed so that none covers another."""

from functools import cache, lru_cache
from typing import Any

import PIL.Image
from PIL import ImageDraw, ImageFont

Colour = tuple[int, int, int]
Box = tuple[int, int, int, int]

_GAP_PX = 2
_MOST_ROWS_AWAY = 8
_REMEMBERED_LABELS = 256


class Labels:
    def __init__(self, pen: ImageDraw.ImageDraw) -> None:
        self._pen = pen
        self._width_px, self._height_px = pen.im.size
        self.placed: list[Box] = []

    def row(self, colours: dict[str, Colour], size_px: int, *, at_top: bool) -> None:
        """Draws labels along the top or the bottom, in several rows if the picture is narrow."""
        left = inset = size_px // 3
        for text, colour in colours.items():
            width, height = _label_size_px(text, size_px)
            if left + width > self._width_px and left > size_px:
                left, inset = size_px // 3, inset + height + _GAP_PX
            top = inset if at_top else self._height_px - inset - height
            self._draw((left, top, left + width, top + height), text, size_px, colour)
            left += width + _GAP_PX

    def beside(
        self, box: Box, text: str, size_px: int, colour: Colour, *, near: bool = False
    ) -> None:
        """Draws a label in the nearest free place above or below the box, if there is one.

        With `near`, only the place directly above the box is tried.
        """
        width, height = _label_size_px(text, size_px)
        left, step = max(min(box[0], self._width_px - width), 0), height + _GAP_PX
        above = [box[1] - step * rows for rows in range(1, _MOST_ROWS_AWAY)]
        below = [box[3] + _GAP_PX + step * rows for rows in range(_MOST_ROWS_AWAY)]
        tops = *above, *below, box[1] + step, (box[1] + box[3]) // 2
        for top in tops[:1] if near else tops:
            if self._is_free(place := (left, top, left + width, top + height)):
                self._pen.line([box[0], top, box[0], box[1]], fill=colour)
                return self._draw(place, text, size_px, colour)

    def _is_free(self, place: Box) -> bool:
        left, top, right, bottom = place
        return 0 <= top < bottom <= self._height_px and not any(
            left <= other[2] and other[0] <= right and top <= other[3] and other[1] <= bottom
            for other in self.placed
        )

    def _draw(self, place: Box, text: str, size_px: int, colour: Colour) -> None:
        self.placed.append(place)
        self._pen.rectangle(place, fill=colour)
        self._pen.bitmap(place[:2], _lettering(text, size_px), (0, 0, 0))


@lru_cache(_REMEMBERED_LABELS)
def _label_size_px(text: str, size_px: int) -> tuple[int, int]:
    return round(_font(size_px).getlength(text) + size_px / 2), round(1.3 * size_px)


@lru_cache(_REMEMBERED_LABELS)
def _lettering(text: str, size_px: int) -> PIL.Image.Image:
    """A mask of the text. Rendering is slow, and most labels return in the next frame."""
    width, height = _label_size_px(text, size_px)
    mask = PIL.Image.new("L", (width + 1, height + 1))
    ImageDraw.Draw(mask).text((width / 2, height / 2), text, 255, _font(size_px), "mm")
    return mask


@cache
def _font(size_px: int) -> Any:
    return ImageFont.load_default(size_px)
