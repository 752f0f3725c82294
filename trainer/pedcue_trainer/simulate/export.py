"""A world as files: labels, tracks, settings and video."""

from pathlib import Path

import msgspec
import numpy as np
from tqdm import tqdm

from pedcue.geometry.angles import wrap_deg
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.records import Boxes
from pedcue.settings import FurtherCamera, Settings
from pedcue.storage.files import replacing, write_whole
from pedcue_trainer.simulate.measuring import signals
from pedcue_trainer.simulate.simulation import Simulation
from pedcue_trainer.simulate.truth import true_boxes

LABELS_VERSION = 1
LOOKING_DEG = 20.0

VIDEO_MARK = "Simulated by pedcue"
SETTINGS_MARK = "# The simulated camera and vehicle."
LABELS_MARK = r'\A\{"schema":\d+,"frame":0,"t":0.0,"speed_mps":'
SIGNALS_MARK = "t_s,speed_mps,yaw_rate_dps,indicator"
TRACKS_MARK = r"\A\d+,\d+,"


def write_video(world: Simulation, path: Path, crf: int) -> Boxes:
    """Returns [frames, people, 4] the boxes of the people as drawn."""
    from pedcue_trainer.simulate.render.film import film

    boxes = []
    fps = world.scenario.fps
    with Mp4Writer(path, fps=fps, crf=crf, preset="medium", mark=VIDEO_MARK) as writer:
        for frame, drawn in tqdm(film(world), "drawing", len(world.t_s), disable=None):
            writer.write(frame.image, frame.t_s)
            boxes.append(drawn)
    return np.array(boxes)


def write_labels(world: Simulation, path: Path, boxes: Boxes | None = None) -> None:
    """A JSON line for each frame. Ids count the scenario's people from 1."""
    truth = true_boxes(world)
    head_deg = world.view_yaw_deg(world.head_yaw)
    columns = {
        "box": truth.boxes if boxes is None else boxes,
        "visible": truth.visible_share,
        "x_m": world.x_m,
        "y_m": world.y_m,
        "pace_mps": world.pace_mps,
        "yaw_deg": wrap_deg(np.degrees(world.body_yaw - world.heading[:, None])),
        "body_view_yaw_deg": world.view_yaw_deg(world.body_yaw),
        "head_view_yaw_deg": head_deg,
    }
    rounded = {name: column.astype(float).round(2).tolist() for name, column in columns.items()}
    rounded["looking"] = (np.abs(head_deg) <= LOOKING_DEG).tolist()
    impacts_s = [world.impact_s(row) for row in range(len(world.scenario.people))]
    with replacing(path) as file:
        for frame, t_s in enumerate(world.t_s.tolist()):
            people = [
                {"id": row + 1, "impact_t": impact_s}
                | {name: column[frame][row] for name, column in rounded.items()}
                for row, impact_s in enumerate(impacts_s)
                if truth.visible_share[frame, row] > 0
            ]
            line = {"schema": LABELS_VERSION, "frame": frame, "t": round(t_s, 3)}
            line["speed_mps"] = round(float(world.speed_mps[frame]), 2)
            file.write(msgspec.json.encode(line | {"people": people}) + b"\n")


def write_tracks(boxes: Boxes, path: Path) -> None:
    """[frames, people, 4] in MOT format, for `pedcue run --boxes`."""
    with replacing(path) as file:
        for frame, row in np.argwhere(boxes[..., 3] > boxes[..., 1]):
            left, top, right, bottom = boxes[frame, row]
            size = f"{right - left:.1f},{bottom - top:.1f}"
            file.write(f"{frame + 1},{row + 1},{left:.1f},{top:.1f},{size}\n".encode())


def write_signals(world: Simulation, path: Path) -> None:
    """What the vehicle would report, for `pedcue run --signals`."""
    rows = (
        f"{t_s:.3f},{each.speed_mps:.3f},{each.yaw_rate_dps:.2f},{each.indicator or ''}"
        for t_s, each in zip(world.t_s, signals(world), strict=True)
    )
    write_whole(path, "\n".join([SIGNALS_MARK, *rows, ""]).encode())


def write_settings(settings: Settings, path: Path) -> None:
    """Writes the settings that differ from the defaults, for `pedcue run --config`."""
    lines = [SETTINGS_MARK]
    given, defaults = msgspec.to_builtins(settings), msgspec.to_builtins(Settings())
    for name, values in given.pop("cameras").items():
        given[f"cameras.{name}"] = values
    for section, values in given.items():
        usual = defaults.get(section, msgspec.to_builtins(FurtherCamera()))
        for key, value in values.items():
            if value != usual[key]:
                lines.append(f"{section}.{key} = {msgspec.json.encode(value).decode()}")
    write_whole(path, "\n".join([*lines, ""]).encode())
