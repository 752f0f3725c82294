"""How much faster than the drive its log replays, on JAAD's clips."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from pedcue import Pipeline
from pedcue.drivelog.reader import LoggedDrive
from pedcue.drivelog.writer import DriveLog
from pedcue.outputs.report import Report
from pedcue.settings.layers import Layers
from pedcue.sources.video import read_video
from pedcue.system import board
from pedcue_trainer.data.paths import shared_root

CLIPS = ("video_0046", "video_0067")


def measure(video, path):
    pipeline, log = Pipeline(), DriveLog(path, durable=False)
    for frame in read_video(video):
        log.send(Report.of(pipeline.step(frame), pipeline.measured, pipeline.world))
    log.close()
    began_s = time.process_time()
    people = [len(report.message.pedestrians) for report in LoggedDrive(path).reports(Layers())]
    speed = frame.t_s / (time.process_time() - began_s)
    return f"{sum(people) / len(people):.1f} people, {speed:.0f} times"


if __name__ == "__main__":
    print(board.name())
    with TemporaryDirectory() as folder:
        for name in CLIPS:
            video = shared_root() / f"data/jaad/JAAD_clips/{name}.mp4"
            print(f"{name}: {measure(video, Path(folder, f'{name}.mcap'))}")
