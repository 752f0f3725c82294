import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import pedcue_trainer.simulate
from pedcue.cli.demo import CLIP
from pedcue.geometry.boxes import iou
from pedcue.settings.layers import load_settings
from pedcue.sources.video import read_video
from pedcue_trainer.simulate.render.film import film
from pedcue_trainer.simulate.scenario import load_scenario
from pedcue_trainer.simulate.simulation import play
from pedcue_trainer.simulate.truth import true_boxes

SCENARIO = load_scenario(Path(pedcue_trainer.simulate.__file__).parent / "scenarios/demo.toml")


def test_the_clip_is_small_and_is_what_its_scenario_draws():
    drawn, _ = next(film(play(SCENARIO)))
    assert CLIP.stat().st_size <= 2_000_000
    assert np.abs(next(read_video(CLIP)).image - drawn.image.astype(int)).mean() < 5
    assert load_settings([CLIP.with_suffix(".toml")]) == SCENARIO.settings


def test_only_the_one_who_steps_out_gets_a_warning(tmp_path):
    (tmp_path / "pedcue-demo.mp4").write_text("someone's own file")
    command = [sys.executable, "-c", "from pedcue.cli import main; main()", "demo", "--jsonl", "-"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "simulated" in done.stderr and " warning " in done.stderr and "\x1b" not in done.stderr
    assert done.stderr.count("BEEP") == 1 and "right flashing, BEEP" in done.stderr

    truth = np.nan_to_num(true_boxes(play(SCENARIO)).boxes)
    cues, kinds = ([set() for _ in SCENARIO.people] for _ in range(2))
    for message in map(json.loads, done.stdout.splitlines()):
        for person in message["pedestrians"]:
            overlaps = iou(np.array([person["box"]]), truth[message["frame"]])[0]
            assert overlaps.max() > 0.1 or person["cue"] != "warning"
            cues[overlaps.argmax()].add(person["cue"])
            kinds[overlaps.argmax()].add(person["kind"])
    walking, waiting, stepping_out, riding = cues
    assert "warning" in stepping_out and "watch" in waiting
    assert walking and walking | waiting | riding <= {"none", "watch"}
    assert "cyclist" in kinds[3]
    assert len(list(read_video(tmp_path / "pedcue-demo-2.mp4"))) == len(truth)
    assert ": pedestrian at 0:0" in (tmp_path / "pedcue-demo/index.html").read_text()
    assert (tmp_path / "pedcue-demo.mp4").read_text() == "someone's own file"
