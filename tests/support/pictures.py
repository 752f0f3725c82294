"""Plain pictures whose labels are exact, for the street network's trainer."""

import numpy as np
import PIL.Image

from pedcue_trainer.data.pictures import PictureFile

BOX = np.array([[200, 100, 260, 280]], np.float32)
NO_BOXES = np.zeros((0, 4), np.float32)
FIGURE = np.full((40, 16, 4), 255, np.uint8)


def white_person_on_black():
    image = np.zeros((400, 600, 3), np.uint8)
    image[100:280, 200:260] = 255
    return image


def person_picture(folder, **more):
    PIL.Image.fromarray(white_person_on_black()).save(folder / "person.png")
    return PictureFile(folder / "person.png", (600, 400), BOX / np.float32([600, 400] * 2), **more)


def road_picture(folder, row=220):
    """A blue road from this row down, over the left three quarters."""
    image = np.zeros((400, 600, 3), np.uint8)
    image[row:, :450, 2] = 255
    PIL.Image.fromarray(image).save(folder / "street.png")
    PIL.Image.fromarray(image[::2, ::2, 2]).save(folder / "road.png")
    return PictureFile(
        folder / "street.png", (600, 400), horizon=row / 400, road=folder / "road.png"
    )
