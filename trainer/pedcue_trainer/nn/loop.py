"""The training loop that every network goes through."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch import Tensor
from tqdm import tqdm

from pedcue_trainer.nn.checkpoints import Checkpoint
from pedcue_trainer.nn.optimisers import Optimiser

_Batch = TypeVar("_Batch")

_SHOW_LOSS_EVERY_STEPS = 100


def train(
    batches: Iterable[_Batch],
    loss_of: Callable[[int, _Batch], Tensor],
    optimiser: Optimiser,
    title: str | None = None,
    checkpoint: Checkpoint | None = None,
    after_step: Callable[[int], None] = lambda done: None,
) -> None:
    """Takes one gradient step for each batch. Progress is shown only under a `title`.

    `batches` run from the checkpoint's step, or from 0, to the optimiser's last. `loss_of` is given
    the step's number and its batch, and `after_step` the number of steps that are done.
    """
    first, steps = checkpoint.step if checkpoint else 0, optimiser.steps
    progress = tqdm(batches, title, steps, initial=first, mininterval=5, disable=not title)
    losses = []
    for step, batch in zip(range(first, steps), progress, strict=True):
        loss = loss_of(step, batch)
        optimiser.adam.zero_grad()
        loss.backward()
        optimiser.update(step)
        after_step(done := step + 1)
        losses.append(loss.detach())
        # Reading a loss makes the CPU wait for a GPU, so it is done seldom.
        if done % _SHOW_LOSS_EVERY_STEPS == 0 or done == steps:
            progress.set_postfix(loss=f"{torch.stack(losses).mean():.3f}", refresh=False)
            losses.clear()
        if checkpoint and (done % checkpoint.every_steps == 0 or done == steps):
            checkpoint.save(done)
