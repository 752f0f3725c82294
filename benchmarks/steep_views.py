"""How many people are found in steep and fisheye views: python benchmarks/steep_views.py VOC2007

The boxes of the photos are VOC's own. Which photos look down is model-labelled.
"""

import sys
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import PIL.Image

from pedcue import Bundle, Frame
from pedcue.geometry.boxes import iou
from pedcue.perception.cadence import EVERY_FRAME
from pedcue.perception.effort import FULL_EFFORT
from pedcue.perception.front_end import FrontEnd, Learned, Networks
from pedcue.perception.orientation import OrientationReader
from pedcue.perception.people import PeopleReader
from pedcue.perception.search import Reach
from pedcue.settings import Camera, Vehicle
from pedcue.world.parameters import PARAMETERS
from pedcue_trainer.simulate import around
from pedcue_trainer.simulate.render.film import film
from pedcue_trainer.simulate.simulation import play

PHOTOS = {
    "level": """
    30 164 302 372 500 690 878 892 1042 1060 1310 1524 1622 1686 1902 1930 2172 2302 2460 2540
    2804 3086 3344 3468 3740 3974 4136 4304 4662 5064 5090 5146 5230 5430 5542 5652 5768 5930
    5988 6346 6858 6990 7004 7214 7256 7298 7346 7446 8768 8884 9296 9568 9734 9926
    """,
    "from above": """
    1224 1298 1630 1766 1800 2186 2992 3102 3416 3662 3826 4058 4676 4898 5134 5410 5424 5554
    5702 6618 6664 6874 6880 6950 7182 7592 8008 8514 8592 8604 8900 9036 9504 9524 9600 9848
    9944
    """,
}
COUNTED_HEIGHT_SHARE, MATCH_IOU, NEAR_M = 0.07, 0.4, 6


def found(bundle, camera, vehicle, image, labels):
    """For each label, whether a box that could start a track lies on it."""
    reader = PeopleReader(OrientationReader(bundle.body, bundle.head, bundle.finder))
    front_end, frame = FrontEnd(camera, vehicle, is_front=False, live=False), Frame(0, 0.0, image)
    networks = Networks(bundle.street, bundle.detector, reader)
    detected = front_end.detect(frame, networks, EVERY_FRAME, Reach())
    cycle = front_end.measure(frame, detected, reader, FULL_EFFORT.reads_per_s, Learned())
    boxes = [each.box for each in cycle.detections if each.score >= PARAMETERS.box.start_score]
    return list(iou(np.array(labels), np.reshape(boxes, (-1, 4))).max(1, initial=0) >= MATCH_IOU)


def photos(voc, numbers):
    for name in (f"{number:0>6}" for number in numbers.split()):
        image = np.asarray(PIL.Image.open(voc / f"JPEGImages/{name}.jpg").convert("RGB"))
        boxes = [
            [float(each.findtext(f"bndbox/{key}")) for key in ("xmin", "ymin", "xmax", "ymax")]
            for each in ElementTree.parse(voc / f"Annotations/{name}.xml").findall("object")
            if [*map(each.findtext, ("name", "truncated", "difficult"))] == ["person", "0", "0"]
        ]
        yield image, [box for box in boxes if box[3] - box[1] >= COUNTED_HEIGHT_SHARE * len(image)]


def side_views():
    """Of a cyclist or a walker near the truck's side camera."""
    for seed in range(2000, 2010):
        for trial in around.HANDOVERS:
            world = play(trial.scenario("truck", seed)).seen_by("right")
            for frame, boxes in islice(film(world), 0, None, 4):
                away_m = world.feet_m[frame.index, 0] - world.camera_m[frame.index]
                boxes = boxes.clip(0, np.tile(frame.size_px, 2))
                if np.hypot(*away_m[:2]) < NEAR_M and (boxes[0, 2:] - boxes[0, :2] > 20).all():
                    yield world.scenario, frame.image, boxes


if __name__ == "__main__":
    rows = {}
    full, slim = Bundle.load(), Bundle.load(network="slim")
    for view, numbers in PHOTOS.items():
        for image, boxes in photos(Path(sys.argv[1]), numbers):
            for name, bundle in (("full", full), ("slim", slim)):
                hits = found(bundle, Camera(), Vehicle(), image, boxes)
                rows.setdefault(f"Photos, {view}, {name}", []).extend(hits)
    for scenario, image, boxes in side_views():
        for name, camera in (("as it is", Camera()), ("straightened", scenario.camera)):
            hits = found(slim, camera, scenario.vehicle, image, boxes)
            rows.setdefault(f"Rendered side view, {name}, slim", []).extend(hits)
    for name, hits in rows.items():
        print(f"{name}: {np.mean(hits):.0%} of {len(hits)}")
