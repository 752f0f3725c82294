"""One detection, from a 1080p frame to boxes, beside one pass of YOLOX-nano.

Times the default detector, and any TFLite files named on the command line.
"""

import sys
from itertools import islice
from pathlib import Path

from timing import cycling, interleaved

from pedcue import default_bundle
from pedcue.perception.detector import load_detector
from pedcue.perception.detector.model import Model
from pedcue.sources.video import read_video
from pedcue.system import board
from pedcue_trainer.data.paths import shared_root


def main():
    clip = read_video(shared_root() / "data/jaad/JAAD_clips/video_0046.mp4")
    images = [frame.image for frame in islice(clip, 100, 120)]
    yolox = Model(shared_root() / "detectors/yolox_nano_416_fp16.tflite", threads=1)
    yolox.input_view()[:] = images[0][-416:, -416:].transpose(2, 0, 1)
    paths = [default_bundle() / "detector.tflite", *map(Path, sys.argv[1:])]
    calls = {path: cycling(load_detector(path, 1).detect, images) for path in paths}
    spans_s = interleaved({"pass": lambda _: yolox.run(), **calls}, rounds=40)
    print(f"{board.name()}, one thread; a pass takes {spans_s['pass'] * 1000:.1f} ms")
    for path in paths:
        print(f"{path.name}: {spans_s[path] / spans_s['pass']:.2f} passes")


if __name__ == "__main__":
    main()
