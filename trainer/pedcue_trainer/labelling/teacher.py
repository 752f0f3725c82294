"""DINOv2 with a linear probe, far too slow for a Pi: a second opinion on the body's yaw."""

from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.special import softmax
from tqdm import tqdm

from pedcue.angles import YAW_BINS
from pedcue.forest import Crops, FrontEnd
from pedcue.records import Boxes, Floats, Image
from pedcue_trainer.dino import DEPTH, PATCH_PX, load_dino
from pedcue_trainer.hardware import CPU_DTYPE

PROBE = Path(__file__).with_name("probe.npz")

# Middle layers still know left from right, which the last one is trained to ignore.
_LAYERS = (8, 11)
_MIRRORED_BINS = -np.arange(YAW_BINS)


@cache
def _backbone() -> torch.nn.Module:
    model: Any = load_dino(dtype=CPU_DTYPE)
    model.encoder.layer = model.encoder.layer[: max(_LAYERS)]
    return cast(torch.nn.Module, model)


@torch.inference_mode()
def embed(crops: Crops, show_progress: bool = False) -> Floats:
    """[N, features]: the patch tokens of two layers, averaged over a coarse grid."""
    rows, columns = (side // PATCH_PX for side in crops.shape[1:3])
    batches = []
    pieces = torch.from_numpy(np.ascontiguousarray(crops)).split(32)
    for batch in tqdm(pieces, "teacher", leave=False, disable=None if show_progress else True):
        # Each crop by its own light: dashcam footage is darker than the photos DINOv2 knows.
        deviation, mean = torch.std_mean(batch.float(), dim=(1, 2, 3), keepdim=True)
        pixels = ((batch - mean) / (deviation + 6)).permute(0, 3, 1, 2).to(CPU_DTYPE)
        states = _backbone()(pixels, output_hidden_states=True).hidden_states
        tokens = torch.cat([torch.layer_norm(states[i][:, 1:], (DEPTH,)) for i in _LAYERS], dim=2)
        grid = tokens.float().mT.unflatten(2, (rows, columns))
        batches.append(torch.nn.functional.adaptive_avg_pool2d(grid, (4, 3)).flatten(1))
    return torch.cat(batches).numpy()


class Teacher:
    def __init__(self) -> None:
        with np.load(PROBE) as probe:
            height_px, width_px = probe["size_px"].tolist()
            self._front = FrontEnd(height_px, width_px, "pixels", 1, *probe["geometry"].tolist())
            self._weights, self._bias = probe["weights"].astype(np.float32), probe["bias"]
        _backbone()  # so that a failed download is found before the work begins
        self._mirrored = False

    def improve(self, answers: ArrayLike, image: Image, boxes: Boxes) -> Floats:
        """Joins a forest's [N, YAW_BINS] answers with its own.

        Every other time it looks in a mirror, so that along a track it favours neither side.
        """
        if not len(boxes):
            return np.zeros((0, YAW_BINS))
        crops, self._mirrored = self._front.crops(image, boxes), not self._mirrored
        logits = embed(crops[:, :, ::-1] if self._mirrored else crops) @ self._weights + self._bias
        own = logits[:, _MIRRORED_BINS] if self._mirrored else logits
        return softmax((own + np.log(np.add(answers, 1e-4))) / 2, axis=1)
