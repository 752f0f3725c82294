"""AdamW on the one schedule that all networks follow: up quickly, level, then down to zero."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_WARM_UP_STEPS = 250
_DECAY_SHARE = 0.65
_LONGEST_GRADIENT = 5.0


class Optimiser(torch.optim.AdamW):
    """`rate_share` gives, by a parameter's name, its share of the learning rate."""

    def __init__(self, module: nn.Module, rate_share: Callable[[str], float] = lambda _: 1) -> None:
        groups: dict[tuple[float, bool], list[Tensor]] = {}
        for name, parameter in module.named_parameters():
            if parameter.requires_grad:
                groups.setdefault((rate_share(name), parameter.ndim > 1), []).append(parameter)
        self._shares = list(groups)
        super().__init__(
            [{"params": each} for each in groups.values()], betas=(0.9, 0.99), fused=True
        )

    def descend(self, loss: Tensor, learning_rate: float, weight_decay: float) -> None:
        for group, (share, decays) in zip(self.param_groups, self._shares, strict=True):
            group.update(lr=learning_rate * share, weight_decay=weight_decay * decays)
        self.zero_grad()
        loss.backward()
        learned = [each for group in self.param_groups for each in group["params"]]
        nn.utils.clip_grad_norm_(learned, _LONGEST_GRADIENT, foreach=True)
        self.step()


def scheduled(step: int, steps: int) -> float:
    """The share of the peak learning rate."""
    return min((step + 1) / _WARM_UP_STEPS, 1.0, (steps - step) / (_DECAY_SHARE * steps))
