"""Times this computer on a clip: each stage by itself, then all as the service runs them."""

import itertools
import os
import platform
import resource
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from pedcue import __version__
from pedcue.bundle import Bundle
from pedcue.forest import active_kernel
from pedcue.perception.effort import EFFORTS, Effort
from pedcue.perception.orientation import OrientationReader
from pedcue.pipeline import Pipeline
from pedcue.records import USUAL_FPS, Frame
from pedcue.service.lookahead import Lookahead
from pedcue.settings import Settings
from pedcue.sources.video import read_video
from pedcue.system import board

Figures = dict[str, Any]

_PASSES = 2
_HELD_FRAMES = 24  # a Zero 2 has little memory
_ROUNDS, _SUSTAINED_FRAMES = 20, 120
_CROWD = 8
_MOST_THREADS = 4


def measure(video: Path, settings: Settings, load: Callable[[int], Bundle]) -> Figures:
    """`load` gives the models for so many threads. Decoding is never counted."""
    threads, before_c = settings.runtime.threads, board.temperature_c()
    bundle = load(threads)
    figures = {
        **this_computer(),
        "threads": threads,
        **_stages(video, settings, bundle),
        "peak_memory_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
    }
    # From the middle of the clip, which is where a clip of people has them.
    first = max(figures["frames"] // _PASSES - _HELD_FRAMES, 0) // 2
    frames = list(itertools.islice(read_video(video), first, first + _HELD_FRAMES))
    counts = range(1, min(os.cpu_count() or 1, _MOST_THREADS) + 1)
    return figures | {
        "size_px": frames[0].size_px,
        "person_ms": _person_ms(bundle, frames[0]),
        "by_threads": [_with_threads(count, frames, settings, load) for count in counts],
        "clock_mhz": board.clock_mhz(),
        "throttling": board.throttling(),
        "temperature_c": {"before": before_c, "after": board.temperature_c()},
    }


def this_computer() -> Figures:
    return {
        "pedcue": __version__,
        "board": board.name(),
        "machine": platform.machine(),
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "kernel": active_kernel(),
    }


def _stages(video: Path, settings: Settings, bundle: Bundle) -> Figures:
    stages_ms, people, cycles = [], [], 0
    for _ in range(_PASSES):
        pipeline = Pipeline(settings, bundle, checks=False)
        for frame in read_video(video):
            people.append(len(pipeline.step(frame).message.pedestrians))
            stages_ms.append(pipeline.stages_ms)
            cycles += bool(pipeline.measured and pipeline.measured.cycle)
    frames_ms = [sum(each.values()) for each in stages_ms]
    return {
        "frames": len(frames_ms),
        "detection_cycles": cycles,
        "people_a_frame": round(float(np.mean(people)), 1),
        "stages_ms": {
            name: summary([each.get(name, 0.0) for each in stages_ms])
            for name in max(stages_ms, key=len)
        },
        "frame_ms": summary(frames_ms),
        "frames_a_second": round(1000 / float(np.mean(frames_ms)), 1),
    }


def summary(times_ms: Sequence[float]) -> dict[str, float]:
    mean, worst = float(np.mean(times_ms)), float(np.percentile(times_ms, 99))
    return {"mean": round(mean, 3), "p99": round(worst, 3)}


def _person_ms(bundle: Bundle, frame: Frame) -> float:
    left = np.linspace(0, 0.9, _CROWD)[:, None] * (1, 0, 1, 0)
    boxes = ((left + np.array([0, 0.4, 0.05, 0.65])) * (frame.size_px * 2)).astype(np.float32)
    reader = OrientationReader(bundle.body, bundle.head, bundle.finder)
    return round(_median_ms(lambda: reader.read(frame.image, boxes)) / _CROWD, 3)


def _with_threads(
    threads: int, frames: list[Frame], settings: Settings, load: Callable[[int], Bundle]
) -> Figures:
    bundle = load(max(threads - 1, 1))

    def fps(effort: Effort) -> float:
        return _sustained(Pipeline(settings, bundle, checks=False), frames, threads, effort)

    return {
        "threads": threads,
        "network_ms": round(_median_ms(lambda: bundle.street.detect(frames[0].image)), 3),
        "frames_a_second": fps(EFFORTS[0]),
        "frames_a_second_shedding": fps(EFFORTS[-1]),
    }


def _sustained(pipeline: Pipeline, frames: list[Frame], threads: int, effort: Effort) -> float:
    """Frames a second, when frames are stamped at USUAL_FPS but given as fast as they are taken."""
    pipeline.effort, feed, began_s = effort, _BackAndForth(frames), perf_counter()
    with closing(Lookahead(feed, pipeline.detect)) as ahead:
        for _ in range(_SUSTAINED_FRAMES):
            if threads == 1:
                pipeline.step(feed.take(0))
            elif detected := ahead.take(None):
                pipeline.step(detected[0], found=detected[1])
    return round(_SUSTAINED_FRAMES / (perf_counter() - began_s), 1)


class _BackAndForth:
    exhausted = False

    def __init__(self, frames: list[Frame]) -> None:
        self._frames = enumerate(itertools.cycle(frames + frames[::-1]))

    def take(self, timeout_s: float) -> Frame:
        index, frame = next(self._frames)
        return replace(frame, index=index, t_s=index / USUAL_FPS)


def _median_ms(call: Callable[[], object]) -> float:
    spans_ms = []
    for _ in range(_ROUNDS):
        began_s = perf_counter()
        call()
        spans_ms.append(1000 * (perf_counter() - began_s))
    return float(np.median(spans_ms))
