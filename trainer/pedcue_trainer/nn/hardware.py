"""Where networks are trained: on the CPU, unless a GPU is asked for."""

import os
from collections.abc import Callable, Iterable
from typing import TypeVar

import torch
from torch.utils.data import DataLoader

from pedcue.errors import PedcueError

CPU = torch.device("cpu")
CPU_DTYPE = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32

_MOST_WORKERS = 16  # each holds batches in shared memory

_Batch = TypeVar("_Batch")
_device = CPU


def use_gpu() -> None:
    global _device
    if not torch.cuda.is_available():
        raise PedcueError("--gpu: PyTorch finds no CUDA device; is this its CPU build?")
    _device = torch.device("cuda")


def training_device() -> torch.device:
    return _device


def fast_precision(device: torch.device = CPU) -> torch.autocast:
    enabled = device != CPU or torch.bfloat16 == CPU_DTYPE
    return torch.autocast(device.type, torch.bfloat16, enabled)


def prefetched(draw: Callable[[int], _Batch], steps: range) -> Iterable[_Batch]:
    """`draw(step)` for each step, in order. For a GPU, worker processes draw them ahead of time."""
    on_gpu = _device != CPU
    workers = min(len(os.sched_getaffinity(0)) - 1, _MOST_WORKERS) if on_gpu else 0
    return DataLoader(steps, None, collate_fn=draw, num_workers=workers, pin_memory=on_gpu)  # type: ignore[arg-type]
