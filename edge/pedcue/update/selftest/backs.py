"""Whether the forests tell a back from a face, in a simulated picture and in its mirror.

Someone who has looked at the vehicle is warned of later. So a head model that takes the back of a
head for a face would delay warnings.
"""

import numpy as np

from pedcue.bundle import Bundle
from pedcue.errors import PedcueError
from pedcue.perception.road import road_at_feet
from pedcue.update.selftest.pictures import load_picture, read_with_mirror_image, share

_PICTURE = "selftest-backs.jpg"
BOXES = np.array(
    [
        (81, 221, 150, 420),
        (223, 217, 292, 434),
        (379, 221, 445, 419),
        (533, 217, 600, 431),
        (675, 206, 741, 407),
        (826, 202, 900, 417),
    ],
    np.float32,
)
IS_BACK = np.array([True, False, True, True, False, True])
_IN_THE_LANE = slice(1, 4)

_MOST_FACING_SHARE = 0.25
_LEAST_BACK_PROBABILITY = 0.1


def check(bundle: Bundle, detector_name: str) -> None:
    image = load_picture(_PICTURE)
    height_px, width_px = image.shape[:2]
    both = read_with_mirror_image(bundle, image, BOXES)
    backs = np.concatenate([each.head[IS_BACK & each.head_read] for each in both])
    facing = int((share(backs, "front") > 0.5).sum())
    if facing > _MOST_FACING_SHARE * 2 * IS_BACK.sum() or (
        len(backs) and share(backs, "back").mean() < _LEAST_BACK_PROBABILITY
    ):
        raise PedcueError(
            f"head.crpf does not know the back of a head ({facing} of {2 * IS_BACK.sum()} seem "
            "to look), which would delay warnings; train it on backs too, or with start_from = "
            '"default"'
        )
    bodies = np.concatenate([each.body for each in both])
    backward = (share(bodies, "back") - share(bodies, "front")) * np.tile(2 * IS_BACK - 1, 2)
    for mistake, probability in (
        ("swaps front and back", -backward),
        ("takes people on foot for cyclists", both[0].riding),
        ("takes people who stand for low or lying", 1 - both[0].posture[:, 0]),
    ):
        if probability.mean() > 0.5:  # a model without that axis gives NaN, and passes
            raise PedcueError(f"body.crpf {mistake} in the test scene")
    road = road_at_feet(bundle.street.whole_pass(image).maps.road, BOXES, (width_px, height_px))
    if road[_IN_THE_LANE].mean() < 0.5:
        raise PedcueError(f"{detector_name} does not see the test scene's road")
