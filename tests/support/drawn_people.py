"""Tiny labelled pictures that a model can learn in a second: a bright mark on one side."""

import numpy as np
import PIL.Image

YAW_DEG = {"front": 0, "right": 90, "back": 180, "left": -90}

RECIPE = """
kind = "crpforest"
part = "body"
[input]
height_px = 16
width_px = 16
[augment]
crops = 1200
min_resolution = 0.6
[model]
trees = 2
max_depth = 2
filters = 24
steps = 40
"""


def draw(yaw_deg, rng):
    image = rng.integers(40, 110, (24, 24, 3), dtype=np.uint8)
    x, y = (12 + 7 * np.array([np.sin(np.radians(yaw_deg)), np.cos(np.radians(yaw_deg))])).astype(
        int
    )
    image[y - 3 : y + 3, x - 3 : x + 3] = 230
    return image


def write_folders(root, count=10):
    """A folder for each view. Returns (path from root, view, person) of each picture."""
    rng, rows = np.random.default_rng(0), []
    for view, yaw_deg in YAW_DEG.items():
        (root / view).mkdir(parents=True)
        for person in range(count):
            PIL.Image.fromarray(draw(yaw_deg, rng)).save(root / view / f"{person}.png")
            rows.append((f"{view}/{person}.png", view, f"p{person}"))
    return rows
