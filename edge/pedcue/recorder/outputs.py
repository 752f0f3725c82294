"""The recorder, put together."""

from pedcue.outputs.background import Background
from pedcue.outputs.blur import HeadBlur
from pedcue.outputs.report import Output
from pedcue.recorder.clips import ClipRecorder, Shrinker
from pedcue.recorder.logs import LogRecorder
from pedcue.recorder.retention import Retention
from pedcue.settings.device import Recorder

# An SD card may stall for seconds, so the queues hold 20 s of frames and 10 s of small pictures.
_WAITING_FRAMES, _WAITING_PICTURES = 600, 100


def log_recorder(settings: Recorder, *, live: bool) -> LogRecorder:
    return LogRecorder(Retention(settings, must_last=live), durable=live)


def recorder_outputs(
    settings: Recorder, *, live: bool, boxes_are_given: bool = False
) -> tuple[LogRecorder, list[Output]]:
    """Logs and clips have a thread each, so that no log waits for a clip to be encoded."""
    logs = log_recorder(settings, live=live)
    outputs: list[Output] = [Background(logs, waiting=_WAITING_FRAMES) if live else logs]
    if settings.clips:
        clips = ClipRecorder(
            logs, HeadBlur(searches=boxes_are_given) if settings.blur_heads else None
        )
        behind = Background(clips, waiting=_WAITING_PICTURES) if live else clips
        outputs.append(Shrinker(behind))
    return logs, outputs
