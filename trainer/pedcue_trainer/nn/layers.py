"""The network's building block.

Only convolutions, ReLU, additions and means are used anywhere, which LiteRT accelerates in int8,
and nearest-neighbour enlargement, which is a copy.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from pedcue.records import Image

MIDDLE_LEVEL = 128
IMAGENET_STD = 0.226 * 255


def normalised(images: Sequence[Image] | Tensor) -> Tensor:
    """[N, 3, height, width], stored with the channels last."""
    pixels = images if isinstance(images, Tensor) else torch.from_numpy(np.stack(images))
    return pixels.permute(0, 3, 1, 2).float().sub_(MIDDLE_LEVEL).div_(IMAGENET_STD)


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def fold_norms(module: nn.Module) -> None:
    """Replaces each `Conv` within by the plain layers that it amounts to once it is trained."""
    for name, child in module.named_children():
        if isinstance(child, Conv):
            conv = fuse_conv_bn_eval(child.conv.eval(), child.norm.eval())
            setattr(module, name, nn.Sequential(conv, nn.ReLU()) if child.relu else conv)
        else:
            fold_norms(child)


class Conv(nn.Module):
    """Convolution, batch norm and ReLU. `names` are the first two's in the pretrained file."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        depthwise: bool = False,
        relu: bool = True,
        names: tuple[str, str] | None = None,
    ) -> None:
        super().__init__()
        groups, padding = inputs if depthwise else 1, (kernel - 1) // 2
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, 1, groups, bias=False)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)
        self.relu, self.names = relu, names
        # On a CPU the gradient of these few weights costs more than the rest of a step.
        if depthwise and (kernel > 3 or stride > 1):
            self.conv.requires_grad_(False)

    def forward(self, features: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        if self.training and norm.weight.requires_grad:
            features = norm(self._convolve(features, conv.weight, None))
        else:  # the norm folds into the weights, which saves a pass over the features
            gain = norm.weight * (cast(Tensor, norm.running_var) + norm.eps).rsqrt()
            bias = norm.bias - gain * cast(Tensor, norm.running_mean)
            features = self._convolve(features, conv.weight * gain.view(-1, 1, 1, 1), bias)
        return features.relu_() if self.relu else features

    def _convolve(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        conv = self.conv
        geometry = conv.stride, cast(tuple[int, ...], conv.padding), 1, conv.groups
        if conv.groups > 1 and conv.stride != (1, 1) and features.is_cpu and features.requires_grad:
            # oneDNN has no fast bfloat16 gradient for this kind: float is 20 times quicker.
            with torch.autocast("cpu", enabled=False):
                return functional.conv2d(features.float(), weight, bias, *geometry).type_as(
                    features
                )
        return functional.conv2d(features, weight, bias, *geometry)
