"""Whole frames and single people, beside one pass of YOLOX-nano."""

import os
import subprocess
import sys
from time import thread_time

import multiply_adds
import numpy as np
from footage import real_people
from timing import interleaved

from pedcue import Bundle, Frame, Pipeline, default_bundle
from pedcue.perception.detector.model import Model
from pedcue.perception.orientation import OrientationReader
from pedcue.records import Tracks
from pedcue.sources.video import read_video
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root

FPS = 30
ONE_THREAD = "--set", "runtime.threads=1"


def clips_at_1080p():
    videos = (clip.video for clip in Jaad(shared_root() / "data/jaad").clips("test"))
    return [each for each in videos if next(read_video(each)).size_px == (1920, 1080)]


def pass_s(yolox):
    return interleaved({"yolox": lambda _: yolox.run()}, rounds=1)["yolox"]


def frame_rows(bundle, street_path, yolox):
    """Of a clip at 60 frames a second, every second frame is used."""
    frames_s, passes_s = [], []
    bundle.street.band.load_strips()  # as the service does before its first frame
    with multiply_adds.counted(bundle, street_path) as counts:
        for video in clips_at_1080p():
            # Decoded first: a decoder between the steps would slow them, and a camera needs none.
            frames, pipeline = list(read_video(video)), Pipeline(bundle=bundle)
            for index, frame in enumerate(frames[:: round(1 / frames[1].t_s / FPS)]):
                before_s = thread_time()
                pipeline.step(frame)
                frames_s.append(thread_time() - before_s)
                if index % 20 == 19:
                    passes_s.append(pass_s(yolox))
    giga = {name: count * FPS / len(frames_s) / 1e9 for name, count in counts.items()}
    parts = ", ".join(f"{name} {each:.2f}" for name, each in giga.items())
    print(f"{street_path.name}: {sum(giga.values()):.2f} G multiply-adds a second ({parts})")
    for name, ours_s in ("mean", np.mean(frames_s)), ("99%", np.percentile(frames_s, 99)):
        yield f"Whole frame with {street_path.name}, {name}: a pass", ours_s, np.median(passes_s)


def command_rows(yolox):
    """The CPU time of all threads of `pedcue run`, with its start and its decoding."""
    spent_s, frames, passes_s = 0.0, 0, []
    for video in clips_at_1080p():
        command = [sys.executable, "-m", "pedcue", "run", video, "--jsonl", "-"]
        before_s = sum(os.times()[2:4])
        lines = subprocess.run([*command, *ONE_THREAD], capture_output=True, check=True).stdout
        spent_s += sum(os.times()[2:4]) - before_s
        frames += lines.count(b'"pedestrians"')
        passes_s += [pass_s(yolox) for _ in range(5)]
    yield "`pedcue run` on a clip, for each frame: a pass", spent_s / frames, np.median(passes_s)


def crowd(box, count):
    """Boxes of one size, spread along the road; the first is a real person."""
    across = np.append(0, np.linspace(-box[0], 1900 - box[2], count - 1))[:, None] * [1, 0, 1, 0]
    boxes = (box + across).astype(np.float32)
    return Tracks(np.arange(count), boxes, np.ones(count), np.ones(count, np.bool_))


def people_rows(bundle, yolox):
    people, reader = real_people(), OrientationReader(bundle.body, bundle.head, bundle.finder)

    def read(count):
        given = [(image, crowd(box, count).boxes) for image, box in people]
        return lambda turn: reader.read(*given[turn % len(given)])

    def step(count):
        given, pipeline = (
            [(image, crowd(box, count)) for image, box in people],
            Pipeline(bundle=bundle),
        )
        return lambda i: pipeline.step(Frame(i, i / 10, given[i][0]), tracks=given[i][1])

    calls = {
        "pass": lambda _: yolox.run(),
        1: read(1),
        8: read(8),
        "few": step(8),
        "many": step(80),
    }
    spans_s = interleaved(calls, len(people) // 2)
    yield "Head and body, one person alone: a pass", spans_s[1], spans_s["pass"]
    yield "Head and body, each of eight: a pass", spans_s[8] / 8, spans_s["pass"]
    yield "80 people, detector apart: 8 people", spans_s["many"], spans_s["few"]


def rows():
    bundle = Bundle.load()
    yolox = Model(shared_root() / "detectors/yolox_nano_416_fp16.tflite", threads=1)
    yolox.input_view()[:] = np.random.default_rng(0).uniform(0, 255, yolox.input.shape[1:])
    yield from people_rows(bundle, yolox)
    yield from frame_rows(bundle, default_bundle() / "detector.tflite", yolox)
    yield from frame_rows(Bundle.load(network="slim"), default_bundle() / "slim.tflite", yolox)
    yield from command_rows(yolox)
