"""MobileNetV4-conv-small (Qin et al., 2024), without its last blocks.

Its stem, the layers down to stride 4, is half as wide as the original's.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from pedcue.errors import PedcueError
from pedcue.settings.device import NetworkSize
from pedcue_trainer.nn import loop
from pedcue_trainer.nn.hardware import fast_precision
from pedcue_trainer.nn.layers import Conv
from pedcue_trainer.nn.optimisers import OneCycle


class Widths(NamedTuple):
    """Channels of the street network's layers."""

    stride_4: int
    stride_8: tuple[int, int]
    """The hidden width, then the output's. The next two have a hidden width for each block."""
    stride_16: tuple[int, ...]
    stride_32: tuple[int, ...]
    wide_head: int
    narrow_head: int

    def at(self, stride: int) -> int:
        return {8: self.stride_8, 16: self.stride_16, 32: self.stride_32}[stride][-1]


WIDTHS: dict[NetworkSize, Widths] = {
    "full": Widths(32, (96, 64), (192, 192, 192, 192, 192, 384, 96), (576, 512, 512, 128), 48, 32),
    "slim": Widths(24, (48, 48), (128, 160, 160, 160, 160, 256, 64), (320, 384, 384, 96), 32, 24),
}

_PRETRAINED_STEM_CHANNELS = 32
_STEM_CHANNELS = 16
_STEM_STEPS = 2500
_STEM_RATE = 6e-3


# The first and the middle kernel of each block, or 0 where it has no such depthwise layer.
_STRIDE_16_KERNELS = (5, 5), (0, 3), (0, 3), (0, 3), (0, 3), (3, 0)
_STRIDE_32_KERNELS = (3, 3), (5, 5), (0, 5)


class _InvertedBottleneck(nn.Module):
    """`name` is the block's in the pretrained file."""

    def __init__(
        self,
        name: str,
        inputs: int,
        hidden: int,
        outputs: int,
        first: int,
        middle: int,
        stride: int,
    ) -> None:
        super().__init__()

        def names(part: str) -> tuple[str, str]:
            return f"{name}.{part}.conv", f"{name}.{part}.bn"

        self.layers = nn.Sequential()
        if first:
            self.layers.append(
                Conv(inputs, inputs, first, depthwise=True, relu=False, names=names("dw_start"))
            )
        self.layers.append(Conv(inputs, hidden, names=names("pw_exp")))
        if middle:
            self.layers.append(
                Conv(hidden, hidden, middle, stride, depthwise=True, names=names("dw_mid"))
            )
        self.layers.append(Conv(hidden, outputs, relu=False, names=names("pw_proj")))
        self.residual = stride == 1

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.layers(features)
        return features + change if self.residual else change


def _plain(block: str, inputs: int, outputs: int, kernel: int, stride: int) -> Conv:
    return Conv(inputs, outputs, kernel, stride, names=(f"{block}.conv", f"{block}.bn1"))


def _stem(channels: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        Conv(3, channels, 3, 2, names=("conv_stem", "bn1")),
        _plain("blocks.0.0", channels, outputs, 3, 2),
        _plain("blocks.0.1", outputs, outputs, 1, 1),
    )


def _stage(
    name: str, inputs: int, widths: tuple[int, ...], kernels: tuple[tuple[int, int], ...]
) -> nn.Sequential:
    """Its first block halves the resolution."""
    *hidden, outputs = widths
    stage = nn.Sequential()
    for index, (width, pair) in enumerate(zip(hidden, kernels, strict=True)):
        own_inputs, stride = (outputs, 1) if index else (inputs, 2)
        stage.append(
            _InvertedBottleneck(f"{name}.{index}", own_inputs, width, outputs, *pair, stride)
        )
    return stage


class MobileNet(nn.Module):
    def __init__(self, widths: Widths = WIDTHS["full"]) -> None:
        super().__init__()
        # The stem is the slowest part to train and gains least from it, so it starts frozen.
        self.to_stride_4 = _stem(_STEM_CHANNELS, widths.stride_4).requires_grad_(False)
        self.to_stride_8 = nn.Sequential(
            _plain("blocks.1.0", widths.stride_4, widths.stride_8[0], 3, 2),
            _plain("blocks.1.1", *widths.stride_8, 1, 1),
        )
        self.to_stride_16 = _stage("blocks.2", widths.at(8), widths.stride_16, _STRIDE_16_KERNELS)
        self.to_stride_32 = _stage("blocks.3", widths.at(16), widths.stride_32, _STRIDE_32_KERNELS)

    def forward(self, images: Tensor, coarsest_stride: int) -> list[Tensor]:
        """The features at strides 8, 16 and, if asked for, 32."""
        levels = [self.to_stride_8(self.to_stride_4(images))]
        levels.append(self.to_stride_16(levels[-1]))
        return [*levels, self.to_stride_32(levels[-1])] if coarsest_stride == 32 else levels

    def download(self, name: str, images_at: Callable[[int], Tensor], origin: Path) -> None:
        """Takes the weights of this name from huggingface.co, as the recipe at `origin` asks."""
        try:
            pretrained = load_file(hf_hub_download(name, "model.safetensors"))
        except (OSError, ValueError) as error:
            raise PedcueError(f"{origin}: cannot download the backbone {name}: {error}") from None
        try:
            self.take(pretrained, images_at)
        except (KeyError, RuntimeError):
            raise PedcueError(f"{origin}: {name} is not a mobilenetv4_conv_small") from None

    def take(self, pretrained: Mapping[str, Tensor], images_at: Callable[[int], Tensor]) -> None:
        """Copies timm's `mobilenetv4_conv_small`, and distils its stem into our narrower one."""
        teacher = _stem(_PRETRAINED_STEM_CHANNELS, WIDTHS["full"].stride_4).eval()
        for part in (teacher, self.to_stride_8, self.to_stride_16, self.to_stride_32):
            _copy(pretrained, part)
        _distil(self.to_stride_4, teacher, images_at)


def _copy(pretrained: Mapping[str, Tensor], part: nn.Module) -> None:
    for module in part.modules():
        if isinstance(module, Conv) and module.names:
            for layer, name in zip((module.conv, module.norm), module.names, strict=True):
                layer.load_state_dict(
                    {key: pretrained[f"{name}.{key}"] for key in layer.state_dict()}
                )


def _distil(
    stem: nn.Sequential, teacher: nn.Sequential, images_at: Callable[[int], Tensor]
) -> None:
    """Starts from the teacher's channels that weigh most in its second layer."""
    state = teacher.state_dict()
    with torch.no_grad():
        spread = teacher[0](images_at(0)).std((0, 2, 3))
    kept = (spread * state["1.conv.weight"].square().sum((0, 2, 3)).sqrt()).topk(_STEM_CHANNELS)
    state["1.conv.weight"] = state["1.conv.weight"][:, kept.indices]
    state |= {key: each[kept.indices] for key, each in state.items() if key[0] == "0" and each.ndim}
    stem.load_state_dict(state)

    stem.requires_grad_(True).train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def unexplained_variance(step: int, images: Tensor) -> Tensor:
        with fast_precision():
            with torch.no_grad():
                wanted = teacher(images).float()
            return functional.mse_loss(stem(images).float(), wanted) / wanted.var((0, 2, 3)).mean()

    optimiser = OneCycle(stem, _STEM_STEPS, _STEM_RATE, 0, fused=False, pct_start=0.1)
    loop.train(map(images_at, range(_STEM_STEPS)), unexplained_variance, optimiser, "First layers")
    stem.requires_grad_(False)
