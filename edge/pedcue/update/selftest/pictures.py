"""The self-test's simulated pictures, and what a bundle's forests read in them."""

from pathlib import Path

import numpy as np
import PIL.Image

from pedcue.bundle import Bundle
from pedcue.geometry.angles import VIEWS, YAW_CENTRES_DEG, view_index
from pedcue.geometry.boxes import mirrored
from pedcue.perception.orientation import OrientationReader
from pedcue.records import Boxes, Floats, Image, Readings


def load_picture(name: str) -> Image:
    with PIL.Image.open(Path(__file__).parents[2] / "assets" / name) as picture:
        return np.array(picture)


def read_with_mirror_image(bundle: Bundle, image: Image, boxes: Boxes) -> tuple[Readings, Readings]:
    reader = OrientationReader(bundle.body, bundle.head, bundle.finder)
    mirror_image = image[:, ::-1].copy(), mirrored(boxes, image.shape[1])
    return reader.read(image, boxes), reader.read(*mirror_image)


def share(histograms: Floats, view: str) -> Floats:
    return histograms[:, view_index(YAW_CENTRES_DEG) == VIEWS.index(view)].sum(axis=1)
