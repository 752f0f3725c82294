"""Quantises a trained backbone: int8 weights with a scale for each row, and int8 activations."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from pedcue.forest.layout import CONVOLUTION, DEPTHWISE, SECTIONS, SUM
from pedcue_trainer.export.layers import MAX_BIAS
from pedcue_trainer.nn.layers import Conv

_TOP = 127
# A few outliers are clipped, so that all other values get finer steps.
_CLIPPED_SHARE = 2e-5
_LEAST_RANGE = 1e-2
_LEAST_WEIGHT = 1e-4


@torch.no_grad()
def quantise_backbone(
    backbone: nn.Module, images: Tensor, input_scale: float
) -> tuple[dict[str, NDArray[Any]], float]:
    """The file's backbone sections, and what one level of their output stands for.

    `backbone` is in evaluation mode and ends in a ReLU. `images` are levels times `input_scale`.
    """
    writer = _Writer(backbone, input_scale)
    writer.add(backbone, images)
    layers = np.array(writer.layers, SECTIONS["stem_layers"])
    rows = np.concatenate(writer.rows)
    rows["scale"][: len(writer.rows[0])] *= input_scale  # the file's input is in whole levels
    weights = np.concatenate(writer.weights)
    return {"stem_layers": layers, "stem_rows": rows, "stem_weights": weights}, writer.scale


class _Writer:
    def __init__(self, backbone: nn.Module, input_scale: float) -> None:
        self._last = [each for each in backbone.modules() if isinstance(each, Conv)][-1]
        self.scale = input_scale
        self.layers: list[tuple[Any, ...]] = []
        self.rows: list[NDArray[np.void]] = []
        self.weights: list[NDArray[np.int8]] = []

    def add(self, module: nn.Module, given: Tensor) -> Tensor:
        """Appends the module's layers, and returns its output."""
        if isinstance(module, Conv):
            return self._add_convolution(module, given)
        source, output = len(self.layers), given
        for child in module.children():
            output = self.add(child, output)
        if getattr(module, "residual", False):
            output = output + given
            self.layers.append((SUM, 1, 1, output.shape[1], source, False, *self._levels(output)))
        return output

    def _add_convolution(self, module: Conv, given: Tensor) -> Tensor:
        folded = fuse_conv_bn_eval(module.conv, module.norm)
        weight, bias = (each.double() for each in folded.parameters())
        scales = weight.abs().amax(dim=(1, 2, 3)).clamp(_LEAST_WEIGHT) / _TOP
        whole = (weight / scales.view(-1, 1, 1, 1)).round()
        # The bias takes up what rounding the weights adds to the response to an average input.
        depthwise, mean = module.conv.groups > 1, given.mean(dim=(0, 2, 3)).double()
        excess = (whole * scales.view(-1, 1, 1, 1) - weight).sum(dim=(2, 3))
        bias = bias - (excess[:, 0] * mean if depthwise else excess @ mean)
        rows = np.empty(len(bias), SECTIONS["stem_rows"])
        rows["bias"] = (bias / scales / self.scale).round().clamp(-MAX_BIAS, MAX_BIAS).numpy()
        rows["scale"] = scales.numpy()
        self.rows.append(rows)
        ordered = whole.permute(1, 2, 3, 0) if depthwise else whole.permute(0, 2, 3, 1)
        self.weights.append(ordered.flatten().to(torch.int8).numpy())

        output: Tensor = module(given)
        levels = self._levels(output, lowest=0 if module is self._last else -_TOP - 1)
        shape = module.conv.kernel_size[0], module.conv.stride[0], len(rows)
        self.layers.append(
            (DEPTHWISE if depthwise else CONVOLUTION, *shape, 0, module.relu, *levels)
        )
        return output

    def _levels(self, values: Tensor, lowest: int = -_TOP - 1) -> tuple[int, float]:
        """The zero point and the scale that spread `values` from `lowest` to 127."""
        low, high = np.quantile(values.numpy(), [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
        low, high = min(low, 0), max(high, _LEAST_RANGE)
        self.scale = float(high - low) / (_TOP - lowest)
        return round(lowest - low / self.scale), self.scale
