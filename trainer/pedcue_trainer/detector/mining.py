"""Finds what the network takes for people, so that it is shown those things more often."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from pedcue.boxes import areas, intersections
from pedcue.perception.detector.nms import non_maximum_suppression
from pedcue.records import Floats
from pedcue_trainer.detector.crop import SQUEEZE, log_uniform
from pedcue_trainer.detector.layers import normalised
from pedcue_trainer.detector.loss import decode
from pedcue_trainer.detector.network import Network
from pedcue_trainer.detector.pictures import Picture
from pedcue_trainer.hardware import fast_precision, training_device

_PICTURES_A_ROUND = 1500
_HEIGHT_PX = (160, 480)
_DOUBTFUL_SCORE = 0.25
# Labels leave out the smallest people, who would then be mined as mistakes.
_SHORTEST_SHARE = 0.06
_MOST_A_PICTURE = 3


@torch.no_grad()
def mine(network: Network, pictures: Sequence[Picture], rng: np.random.Generator) -> Floats:
    """Rows of an index into `pictures` and a false box in that picture."""
    rows = [np.zeros((0, 5))]
    for index in rng.permutation(len(pictures))[:_PICTURES_A_ROUND]:
        picture = pictures[index]
        scale = log_uniform(_HEIGHT_PX, rng) / picture.size_px[1]
        size = np.ceil(picture.size_px * scale * (log_uniform(SQUEEZE, rng), 1) / 64) * 64
        image = cv2.resize(picture.levels[0], size.astype(int), interpolation=cv2.INTER_AREA)
        with fast_precision(training_device()):
            people = network.in_band(
                normalised(torch.from_numpy(image[None]).to(training_device()))
            )
        logits, boxes = (each[0].cpu() for each in decode(people))
        scores = logits.sigmoid().numpy()
        doubtful = scores > _DOUBTFUL_SCORE
        found = non_maximum_suppression(
            boxes.numpy()[doubtful], scores[doubtful], image.shape[1::-1]
        ).boxes
        found = found * np.tile(picture.size_px / size, 2)
        touching = intersections(found, np.vstack([picture.people, picture.ignored])).sum(axis=1)
        tall = found[:, 3] - found[:, 1] >= _SHORTEST_SHARE * picture.size_px[1]
        false = found[tall & (touching < 0.15 * areas(found))][:_MOST_A_PICTURE]
        rows.append(np.column_stack([np.full(len(false), index), false]))
    return np.vstack(rows)
