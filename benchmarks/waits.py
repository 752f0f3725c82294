"""What a user waits for, on a small and a large input: python benchmarks/waits.py [PART ...]

Each command runs as a process of its own, so its start counts. CPU time is user plus system time,
on all threads.
"""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np
from msgspec.structs import replace

import pedcue
import pedcue_trainer
from pedcue.drivelog.reader import LoggedDrive
from pedcue.drivelog.writer import DriveLog
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.outputs.report import Report
from pedcue.system import board
from pedcue.world import World
from pedcue_trainer.data.paths import shared_root

DATA = shared_root() / "data"
CLIPS = [DATA / f"jaad/JAAD_clips/video_{n:04}.mp4" for n in (46, 67, 28, 304)]
FOOTAGE = {"1 clip of 1080p": CLIPS[:1], "4 clips": CLIPS}
PEDCUE, TRAIN = (Path(sys.executable).with_name(name) for name in ("pedcue", "pedcue-train"))
# Linux counts a parent's memory into its child's peak, so a small process starts each command.
LAUNCHER = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
os.write(int(sys.argv[1]), b"%f %d" % (usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
sys.exit(os.waitstatus_to_exitcode(status))"""


def command(*words):
    """Seconds on the clock, CPU seconds, and the peak of memory in MB."""
    with TemporaryFile() as usage:
        launch = [sys.executable, "-Sc", LAUNCHER, str(usage.fileno()), *map(str, words)]
        began_s = time.perf_counter()
        done = subprocess.run(launch, capture_output=True, text=True, pass_fds=[usage.fileno()])
        wall_s = time.perf_counter() - began_s
        if done.returncode:
            sys.exit(done.stderr)
        cpu_s, peak_kb = map(float, os.pread(usage.fileno(), 100, 0).split())
    return wall_s, cpu_s, peak_kb / 1024


def call(function, *arguments):
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    function(*arguments)
    return time.perf_counter() - began_s, time.process_time() - began_cpu_s, None


def tiny_clip(path, frames):
    """64x48 pixels of noise, so that the time goes on everything but the picture."""
    rng = np.random.default_rng(list(os.fsencode(path.name)))
    with Mp4Writer(path, preset="ultrafast") as writer:
        for index in range(frames):
            writer.write(rng.integers(256, size=(48, 64, 3), dtype=np.uint8), index / 30)
    return path


def start(folder):
    still = Path(pedcue.__file__).with_name("assets") / "selftest.jpg"
    for name, words in {
        "`import pedcue`": (sys.executable, "-c", "import pedcue"),
        "`pedcue --help`": (PEDCUE, "--help"),
        "`pedcue status`": (PEDCUE, "status"),
        "`pedcue-train --help`": (TRAIN, "--help"),
    }.items():
        yield name, "", min(command(*words) for _ in range(3))
    yield "The first cue", "1 picture", min(command(PEDCUE, "run", still) for _ in range(3))


def run(folder):
    for option, name in (("--jsonl", "cues.jsonl"), ("--video", "cues.mp4")):
        for size, clips in FOOTAGE.items():
            yield f"`run {option}`", size, command(PEDCUE, "run", *clips, option, folder / name)


def card(folder):
    for clips in (10, 1000):
        (home := folder / str(clips)).mkdir()
        for number in range(clips):
            tiny_clip(home / f"2024_0612_{number // 60:02}{number % 60:02}00_F.mp4", 2)
        yield "`run` on a card", f"{clips:,} tiny clips", command(PEDCUE, "run", home)


def repeated_log(path, source, seconds):
    """The drive in `source` again and again, with no footage behind it."""
    drive, models = LoggedDrive(source), pedcue.Bundle.load().world_models
    once, world, log = (
        [*drive.measurements()],
        World(next(drive.as_given()).settings, models),
        DriveLog(path, durable=False),
    )
    for index in range(30 * seconds):
        measured = replace(once[index % len(once)], frame=index, t_s=index / 30, file=None)
        log.send(Report.of(world.step(measured), measured, world))
    log.close()
    return path


def logs(folder):
    demo = Path(pedcue.__file__).with_name("assets") / "demo.mp4"
    short = folder / "short.mcap"
    command(PEDCUE, "run", demo, "--config", demo.with_suffix(".toml"), "--log", short)
    drives = {f"{n} min": repeated_log(folder / f"{n}.mcap", short, 60 * n) for n in (1, 20)}
    for size, log in drives.items():
        yield "`replay`", size, command(PEDCUE, "replay", log, "--jsonl", folder / "cues.jsonl")
    for size, log in drives.items():
        yield "`review`", size, command(PEDCUE, "review", log, "--out", folder / log.stem)
    yield "`review` with footage", "1 incident", command(PEDCUE, "review", short, "--out", folder)


def signals(folder):
    """A J1939 bus of 1,000 frames a second, of which one in 50 holds the speed."""
    for minutes in (1, 20):
        clip, log = tiny_clip(folder / "clip.mp4", 60 * minutes), folder / "bus.log"
        with log.open("w") as file:
            for ms in range(60_000 * minutes):
                pgn = 65265 if ms % 50 == 0 else 65280 + ms % 50
                file.write(f"({1.7e9 + ms / 1000:.6f}) can0 18{pgn:04X}00#FF0024FF{ms:08X}\n")
        words = PEDCUE, "run", clip, "--signals", log, "--set", "camera.fps=1"
        yield "`run --signals`", f"{minutes} min of CAN", command(*words)


def label(folder):
    for number, (size, clips) in enumerate(FOOTAGE.items()):
        yield "`label`", size, command(TRAIN, "label", *clips, "--out", folder / str(number))


def adapt(folder):
    """YOLOX-nano is the teacher, since DETR would have to be fetched."""
    teacher = shared_root() / "detectors/yolox_nano_416_fp16.tflite"
    for frames, steps in ((20, 2), (100, 10)):
        options = "--frames", frames, "--steps", steps, "--teacher", teacher
        words = TRAIN, "adapt", *CLIPS[1:], *options, "--out", folder / str(frames)
        yield "`adapt`", f"{frames} frames, {steps} steps", command(*words)


def estimators(folder):
    """On HIIT's heads at 50x50, on one thread. scikit-learn's forest reads the pixels."""
    from sklearn.ensemble import RandomForestClassifier
    from threadpoolctl import threadpool_limits

    from pedcue.forest import resample

    pictures, labels = pedcue_trainer.read_crops(DATA / "hiit3/train")
    crops = np.concatenate([resample(p, (0, 0, *p.shape[1::-1]), (50, 50)) for p in pictures])
    order = np.random.default_rng(0).permutation(len(crops))
    models = {
        "`CRPForest`": (pedcue_trainer.CRPForest(trees=1), crops),
        "`BoxForest`": (pedcue_trainer.BoxForest(), crops),
        "`WSRF`": (pedcue_trainer.WSRF(screening=False), crops),
        "scikit-learn's forest": (RandomForestClassifier(40), crops.reshape(len(crops), -1)),
    }
    for name, (model, X) in models.items():
        with threadpool_limits(1):
            for rows in (order[:300], order[:3000]):
                size, given = f"{len(rows):,} crops, {trees_of(model)}", X[rows]
                yield f"{name}, fit", size, call(model.fit, given, labels[rows])
            yield f"{name}, predict", size, call(model.predict, given)


def trees_of(model):
    trees = getattr(model, "trees", None) or model.n_estimators
    return f"{trees} tree{'s' * (trees > 1)}"


PARTS = {
    each.__name__: each for each in (start, run, card, logs, signals, label, adapt, estimators)
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"The parts are {', '.join(PARTS)}")
    for package in (pedcue, pedcue_trainer):  # as pip does when it installs them
        compileall.compile_dir(package.__path__[0], quiet=1)
    print(f"{board.name()}, {len(os.sched_getaffinity(0))} cores\n")
    print("| Wait | Input | Seconds | CPU seconds | Memory, MB |\n|---|---|--:|--:|--:|")
    for part in sys.argv[1:] or PARTS:
        with TemporaryDirectory() as folder:
            for name, size, (wall_s, cpu_s, peak_mb) in PARTS[part](Path(folder)):
                memory = f"{peak_mb:.0f}" if peak_mb else ""
                print(f"| {name} | {size} | {wall_s:.2f} | {cpu_s:.2f} | {memory} |", flush=True)
