"""A small clip of an incident, with cued people outlined and heads blurred."""

from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw

from pedcue.outputs.blur import HeadBlur, blur_whole_people
from pedcue.outputs.labels import Labels
from pedcue.outputs.mosaic import Mosaic, caption
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.outputs.overlay import CUE_COLOURS
from pedcue.outputs.shots import TILE_PX, CameraShot, Shot
from pedcue.records import FRONT
from pedcue.storage.files import ANNOTATED_VIDEO_NOTE

BEFORE_S, AFTER_S, LONGEST_S = 8.0, 4.0, 60.0
BLURRED_NOTE = f"{ANNOTATED_VIDEO_NOTE}, heads blurred of all who were found"
MOSAIC_NOTE = ", with a tile for each camera"

_CRF = 28
# A head is blurred in this many pictures before and after one in which its person was found.
_NEIGHBOURS = 3
_TEXT_PX = 16


def clip_name(boot: str, start_s: float) -> str:
    return f"{boot}-{max(round(start_s * 1000), 0)}.mp4"


class Clip:
    """Its time runs from `start_s`, and it plays up to its last whole second if it is cut off."""

    def __init__(
        self, path: Path, start_s: float, blur: HeadBlur | None, *, is_mosaic: bool = False
    ) -> None:
        self.path, self.start_s, self._blur = path, start_s, blur
        mark = (BLURRED_NOTE if blur else ANNOTATED_VIDEO_NOTE) + MOSAIC_NOTE * is_mosaic
        self._writer = Mp4Writer(
            path, fps=10, crf=_CRF, preset="ultrafast", mark=mark, at_once=True
        )
        self._around: deque[Shot] = deque(maxlen=2 * _NEIGHBOURS + 1)
        self._waiting: deque[Shot] = deque()

    def add(self, shot: Shot) -> None:
        if blur := self._blur:
            pictures = {
                name: replace(each, people=blur.people(each.image, each.people, leans=each.leans))
                for name, each in shot.pictures.items()
            }
            shot = replace(shot, pictures=pictures)
        self._around.append(shot)
        self._waiting.append(shot)
        if len(self._waiting) > _NEIGHBOURS:
            self._write(self._waiting.popleft())

    def close(self) -> None:
        with self._writer:
            while self._waiting:
                self._write(self._waiting.popleft())

    def _write(self, shot: Shot) -> None:
        tiles = {name: self._drawn(name, picture) for name, picture in shot.pictures.items()}
        canvas = _mosaic(shot, tiles) if shot.cameras else tiles[FRONT]
        self._writer.write(np.asarray(canvas), shot.t_s - self.start_s)

    def _drawn(self, camera: str, picture: CameraShot) -> PIL.Image.Image:
        canvas = PIL.Image.fromarray(picture.image)
        if self._blur:
            around = [shot.pictures[camera] for shot in self._around if camera in shot.pictures]
            leans = any(each.leans for each in around)
            apply = blur_whole_people if leans else self._blur.apply
            apply(canvas, picture.people, np.vstack([each.people for each in around]))
        pen, size_px = ImageDraw.Draw(canvas), np.tile(canvas.size, 2)
        for box, cue, _ in picture.cued:
            pen.rectangle((box * size_px).tolist(), outline=CUE_COLOURS[cue], width=2)
        return canvas


def _mosaic(shot: Shot, drawn: dict[str, PIL.Image.Image]) -> PIL.Image.Image:
    mosaic = Mosaic(list(shot.cameras), TILE_PX)
    tiles = {name: drawn.get(name) or mosaic.empty_tile() for name in shot.cameras}
    for name, tile in tiles.items():
        labels, picture = Labels(ImageDraw.Draw(tile)), shot.pictures.get(name)
        title = caption(name, shot.cameras[name], has_picture=bool(picture))
        labels.row(title, _TEXT_PX, at_top=True)
        for box, cue, zone in picture.cued if picture else ():
            box_px = (box * np.tile(tile.size, 2)).round().astype(int).tolist()
            labels.beside(box_px, zone, _TEXT_PX, CUE_COLOURS[cue])
    return mosaic.joined(tiles)
