import json
import os
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from pedcue.bundle import Bundle, default_bundle
from pedcue.cli import main
from pedcue.errors import PedcueError
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.world.priors import Priors
from pedcue_trainer.drive_logs import logged, replay
from pedcue_trainer.priors import job
from pedcue_trainer.simulate.scenario import Actor
from support.stories import MODELS, drive, exactly, untracked

SHIPPED = (default_bundle() / "priors.json").read_bytes()
DRIVE = [*map(untracked, exactly(drive(Actor(20, -3, 90, 5), seconds=0.6)))]


@given(st.integers(0, len(SHIPPED)), st.integers(0, 8), st.text("0123456789-e.", max_size=3))
def test_a_damaged_file_is_refused_or_gives_sound_messages(tmp_path_factory, at, cut, inserted):
    path = tmp_path_factory.getbasetemp() / "damaged_priors.json"
    path.write_bytes(SHIPPED[:at] + inserted.encode() + SHIPPED[at + cut :])
    try:
        priors = Priors.load(path)
    except PedcueError as error:
        assert "damaged_priors.json" in str(error)
    else:
        for message in replay(DRIVE, replace(MODELS, priors=priors)):
            assert all(0 <= person.score <= 1 for person in message.pedestrians)


def test_inspect_describes_the_file():
    result = CliRunner().invoke(main, ["inspect", str(default_bundle() / "priors.json")])
    assert "habits" in result.stdout


def test_the_recipe_fits_real_clips(shared, tmp_path):
    jaad = tmp_path / "jaad"
    jaad.mkdir()
    for entry in (shared / "data/jaad").iterdir():
        if entry.is_dir():
            shutil.copytree(entry, jaad / entry.name, copy_function=os.symlink)
    heading = (shared / "data/jaad/split.csv").read_text().splitlines()[0]
    (jaad / "split.csv").write_text(f"{heading}\nvideo_0061,few\nvideo_0065,few\n")
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(f'kind = "priors"\njaad = {json.dumps(str(jaad))}\nsplit = "few"\nrounds = 1')
    job.fit(recipe, tmp_path / "run")
    priors = Priors.load(tmp_path / "run/priors.json")
    assert priors != MODELS.priors
    assert priors.boxes.height_sd < 0.1
    assert priors.existence.score > 0 > priors.existence.off_the_ground
    assert priors.behaviour.pace_mps == pytest.approx(1.3, abs=0.5)


def test_videos_of_one_name_do_not_share_a_log(tmp_path):
    for count in (2, 3):
        (folder := tmp_path / str(count)).mkdir()
        with Mp4Writer(folder / "drive.mp4") as writer:
            for index in range(count):
                writer.write(np.full((180, 320, 3), 90, np.uint8), index / 10)
        assert len(logged(folder / "drive.mp4", Bundle.load(), tmp_path / "logs")) == count
