"""Where networks are trained: on a CUDA GPU if PyTorch finds one, otherwise on the CPU."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

CPU = torch.device("cpu")
DEVICE = torch.device("cuda") if torch.cuda.is_available() else CPU
CPU_DTYPE = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
# A GPU would wait for its crops, so all the other cores draw them.
WORKERS = 0 if DEVICE == CPU else (os.cpu_count() or 1) - 1

_Batch = TypeVar("_Batch")


def fast_precision(device: torch.device = CPU) -> torch.autocast:
    enabled = device != CPU or torch.bfloat16 == CPU_DTYPE
    return torch.autocast(device.type, torch.bfloat16, enabled)


@dataclass
class _Steps(Dataset[_Batch], Generic[_Batch]):
    draw: Callable[[int], _Batch]

    def __getitem__(self, index: int) -> _Batch:
        return self.draw(index)


def drawn_ahead(draw: Callable[[int], _Batch], steps: range) -> Iterable[_Batch]:
    """`draw` of each step, in order."""
    return DataLoader(_Steps(draw), None, False, steps, None, WORKERS, pin_memory=DEVICE != CPU)
