"""What the recorder writes on JAAD's clips, and what it costs the frame loop."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import thread_time

from msgspec import structs

from pedcue import Pipeline
from pedcue.outputs.report import Report
from pedcue.recorder.outputs import recorder_outputs
from pedcue.settings.device import Recorder
from pedcue.sources.video import read_video
from pedcue.system import board
from pedcue_trainer.data.paths import shared_root

CLIPS = ("video_0046", "video_0067")


def measure(video, folder):
    """Every frame is called a warning, so that the whole of it is a clip."""
    pipeline, (_, outputs) = Pipeline(), recorder_outputs(Recorder(folder, clips=True), live=True)
    spent_s = people = 0
    for frame in read_video(video):
        report = Report.of(
            pipeline.step(frame), pipeline.measured, pipeline.world, image=frame.image
        )
        report = replace(report, message=structs.replace(report.message, cue="warning"))
        people += len(report.message.pedestrians)
        began_s = thread_time()
        for output in outputs:
            output.send(report)
        spent_s += thread_time() - began_s
    for output in outputs:
        output.close()
    log_mb_s, clip_mb_s = (
        sum(path.stat().st_size for path in Path(folder).glob(kind)) / 1e6 / frame.t_s
        for kind in ("*.mcap", "*.mp4")
    )
    return (
        f"{people / frame.index:.1f} people, {3600 * log_mb_s:.0f} MB of log an hour, "
        f"{13 * clip_mb_s:.1f} MB a clip of 13 s, {1000 * spent_s / frame.index:.2f} ms a frame"
    )


if __name__ == "__main__":
    print(board.name())
    for name in CLIPS:
        with TemporaryDirectory() as folder:
            video = shared_root() / f"data/jaad/JAAD_clips/{name}.mp4"
            print(f"{name}: {measure(video, folder)}")
