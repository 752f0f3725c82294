"""DETR (Carion et al., 2020) as the teacher of people: slow, but seldom fooled by a sign."""

import cv2
import numpy as np
import torch

from pedcue.perception.detector.nms import non_maximum_suppression
from pedcue.records import Detections, Image
from pedcue_trainer.detector.layers import normalised
from pedcue_trainer.hardware import fast_precision
from pedcue_trainer.pretrained import from_hub, transformers

NAME = "facebook/detr-resnet-50"
_HEIGHT_PX = (480, 672)
_PERSON = 1
# Its logits are far steeper than a one-stage detector's, whose scale the thresholds are in.
_SOFTENING, _EVEN_ODDS_LOGIT = 0.4, 1.0
# Its backbone is stored under timm's names, and timm does not import beside this PyTorch.
_FROM_TIMM = {
    r"model\.conv1": "model.embedder.embedder.convolution",
    r"model\.bn1": "model.embedder.embedder.normalization",
    **{rf"\.layer{n + 1}\.": f".encoder.stages.{n}.layers." for n in range(4)},
    **{rf"\.conv{n + 1}\.": f".layer.{n}.convolution." for n in range(3)},
    **{rf"\.bn{n + 1}\.": f".layer.{n}.normalization." for n in range(3)},
    r"downsample\.0": "shortcut.convolution",
    r"downsample\.1": "shortcut.normalization",
}


class Detr:
    def __init__(self) -> None:
        library = transformers()
        backbone = library.ResNetConfig(out_indices=[1, 2, 3, 4])
        self._model = from_hub(
            library.DetrForObjectDetection, NAME, backbone_config=backbone, key_mapping=_FROM_TIMM
        )

    @torch.no_grad()
    def detect(self, image: Image) -> Detections:
        scale = np.clip(len(image), *_HEIGHT_PX) / len(image)
        scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        with fast_precision():
            outputs = self._model(normalised([np.asarray(scaled, np.uint8)]))
        logits = outputs.logits[0].float().softmax(-1)[:, _PERSON].logit()
        scores = (_SOFTENING * (logits - _EVEN_ODDS_LOGIT)).sigmoid().numpy()
        middles, sizes = np.hsplit(outputs.pred_boxes[0].float().numpy(), 2)
        boxes = np.hstack([middles - sizes / 2, middles + sizes / 2]).clip(0, 1)
        size_px = image.shape[1], image.shape[0]
        return non_maximum_suppression(boxes * np.tile(size_px, 2), scores, size_px)
