"""Whole frames and single people, beside one pass of YOLOX-nano."""

from time import perf_counter, thread_time
from unittest.mock import patch

import numpy as np
from footage import real_people
from timing import interleaved

from pedcue import Bundle, Frame, Pipeline
from pedcue.perception.detector.model import Model
from pedcue.perception.orientation import OrientationReader
from pedcue.records import Detections, Tracks
from pedcue.sources.video import read_video
from pedcue_trainer.data.jaad import Jaad
from pedcue_trainer.data.paths import shared_root


def frame_rows(bundle, yolox):
    """Every frame of the 1080p test clips; at 60 frames a second, every second one."""
    frames_s, passes_s = [], []
    for clip in Jaad(shared_root() / "data/jaad").clips("test"):
        # Decoded first: a decoder between the steps would slow them, and a camera needs none.
        frames, pipeline = list(read_video(clip.video)), Pipeline(bundle=bundle)
        if frames[0].size_px != (1920, 1080):
            continue
        for index, frame in enumerate(frames[:: round(1 / frames[1].t_s / 30)]):
            before_s = thread_time()
            pipeline.step(frame)
            frames_s.append(thread_time() - before_s)
            if index % 20 == 19:
                passes_s += interleaved({"yolox": lambda _: yolox.run()}, rounds=1).values()
    yield "Whole frame, mean: a YOLOX-nano pass", np.mean(frames_s), np.median(passes_s)
    yield "Whole frame, 99th percentile: a pass", np.percentile(frames_s, 99), np.median(passes_s)


def overhead_rows(bundle, yolox):
    """A drive's frames with eight people, less the street network's look and the forests' read."""
    video = read_video(shared_root() / "data/jaad/JAAD_clips/video_0046.mp4")
    eight = Detections(crowd(np.array([900, 600, 970, 780]), 8).boxes, np.full(8, 0.9))
    pipeline = Pipeline(bundle=bundle)
    read, rest_s, passes_s = OrientationReader.read, [], []

    def uncounted_read(*arguments):
        before_s = perf_counter()
        readings = read(*arguments)
        rest_s[-1] -= perf_counter() - before_s
        return readings

    with patch.object(OrientationReader, "read", uncounted_read):
        for frame in list(video):
            rest_s.append(0)
            found = pipeline.detect(frame)
            pipeline.step(frame, found=found._replace(detections=found.detections and eight))
            rest_s[-1] += (
                sum(pipeline.stages_ms.values()) - pipeline.stages_ms["detection"]
            ) / 1000
            if frame.index % 20 == 19:
                passes_s += interleaved({"yolox": lambda _: yolox.run()}, rounds=1).values()
    yield (
        "All but the networks and forests, eight people: a pass",
        np.mean(rest_s),
        np.median(passes_s),
    )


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
    yield from overhead_rows(bundle, yolox)
    yield from frame_rows(bundle, yolox)
