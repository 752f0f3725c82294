"""AdamW under the two schedules of the learning rate that training uses."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor, nn

_WARM_UP_STEPS = 250
_DECAY_SHARE = 0.65
_MAX_GRADIENT_NORM = 5.0


class Optimiser(Protocol):
    adam: torch.optim.AdamW
    steps: int

    def update(self, step: int) -> None:
        """Changes the weights by their gradients, at the learning rate of this step."""


class WarmupStableDecay:
    """For long runs. The rate depends only on the step, so a run can be resumed or made longer.

    `rate_share` gives, by a parameter's name, its share of the learning rate. Gradients are
    clipped, and biases and norms get no weight decay.
    """

    def __init__(
        self,
        module: nn.Module,
        steps: int,
        peak_rate: float,
        weight_decay: float,
        rate_share: Callable[[str], float] = lambda _: 1,
    ) -> None:
        groups: dict[tuple[float, bool], list[Tensor]] = {}
        for name, parameter in module.named_parameters():
            if parameter.requires_grad:
                groups.setdefault((rate_share(name), parameter.ndim > 1), []).append(parameter)
        self.adam = torch.optim.AdamW(
            [{"params": each} for each in groups.values()], betas=(0.9, 0.99), fused=True
        )
        self.steps, self._peak_rate, self._weight_decay = steps, peak_rate, weight_decay
        self._groups = groups

    def update(self, step: int) -> None:
        rising = (step + 1) / _WARM_UP_STEPS
        falling = (self.steps - step) / (_DECAY_SHARE * self.steps)
        rate = self._peak_rate * min(rising, 1.0, falling)
        for group, (share, decays) in zip(self.adam.param_groups, self._groups, strict=True):
            group.update(lr=rate * share, weight_decay=self._weight_decay * decays)
        learned = [each for group in self._groups.values() for each in group]
        nn.utils.clip_grad_norm_(learned, _MAX_GRADIENT_NORM, foreach=True)
        self.adam.step()


class OneCycle:
    """For short runs that keep no checkpoint. `cycle` holds options of PyTorch's `OneCycleLR`."""

    def __init__(
        self,
        module: nn.Module,
        steps: int,
        peak_rate: float,
        weight_decay: float,
        fused: bool = True,
        **cycle: Any,
    ) -> None:
        self.adam = torch.optim.AdamW(module.parameters(), weight_decay=weight_decay, fused=fused)
        self.steps = steps
        self._schedule = torch.optim.lr_scheduler.OneCycleLR(self.adam, peak_rate, steps, **cycle)

    def update(self, step: int) -> None:
        self.adam.step()
        self._schedule.step()
