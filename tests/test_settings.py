import re

import pytest
from msgspec import inspect

from pedcue.errors import PedcueError
from pedcue.settings import Settings
from pedcue.settings.layers import load_settings
from pedcue.settings.toml import fields_of
from support.rig import REPO

COMMENTED = REPO / "firmware_config" / "pedcue.toml"


def load(tmp_path, text, *assignments):
    (tmp_path / "my.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings([tmp_path / "my.toml"], assignments)


def test_set_wins_over_files_and_later_files_over_earlier(tmp_path):
    (tmp_path / "a.toml").write_text("[camera]\nprofile = 'pi2'\nleft_m = 0.1\nyaw_deg = 1")
    (tmp_path / "b.toml").write_text("[camera]\nleft_m = 0.2\nyaw_deg = 2")
    camera = load_settings([tmp_path / "a.toml", tmp_path / "b.toml"], ["camera.yaw_deg=3"]).camera
    assert (camera.hfov_deg, camera.left_m, camera.yaw_deg) == (62.2, 0.2, 3)


def test_a_file_from_notepad_reads_like_any_other(tmp_path):
    assert load(tmp_path, "\ufeff[camera]\r\nhfov_deg = 70\r\n").camera.hfov_deg == 70


def test_text_on_the_command_line_needs_no_quotes_and_stays_text():
    given = [
        "mqtt.unit=0042",
        "serial.port=/dev/a=b",
        "update.public_key=['a', 'b']",
        "capture.exposure=normal",
    ]
    settings = load_settings([], given)
    assert (settings.mqtt.unit, settings.serial.port) == ("0042", "/dev/a=b")
    assert (settings.update.public_key, settings.capture.exposure) == (("a", "b"), "normal")


def test_paths_in_a_file_are_taken_from_its_folder(tmp_path):
    update = load(
        tmp_path, "[update]\nstate_dir = 'state'\npublic_key = ['a.pub', '/b.pub']"
    ).update
    assert update.state_dir == str(tmp_path / "state")
    assert update.public_key == (str(tmp_path / "a.pub"), "/b.pub")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[camera]\nhfov = 60", "'camera.hfov'; the nearest is 'camera.hfov_deg'"),
        ("[Camera]\nhfov_deg = 60", "the nearest is 'camera'"),
        ("[mqtt]\nthreads = 2", "the nearest is 'runtime.threads'"),
        ("[camera]\nprofil = 'pi3'", "the nearest is 'camera.profile'"),
        ("hfov_deg = 60", "the nearest is 'camera.hfov_deg'"),
        ("[camera]\nhfov_deg = nan", "camera.hfov_deg: must be at least 10"),
        ("[capture]\nrotation_deg = 90", "capture.rotation_deg: must be one of 0, 180"),
        ("[mqtt]\nunit = 'a/#'", "mqtt: unit may have"),
        ("[camera]\nhfov_deg = 60,5", "line 2"),
        ("[camera]".encode("utf-16"), "save it as UTF-8"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep list"),
        pytest.param("a." * 200_000 + "a = 1", "nested too deeply", id="deep key"),
        pytest.param("#" * 2_000_000, "limit of 1 MB", id="large"),
    ],
)
def test_a_mistake_is_refused_with_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(PedcueError, match=f"my.toml: .*{re.escape(cause)}"):
        load(tmp_path, text, "camera.fps=10")


@pytest.mark.parametrize(
    "assignment", ["camera.hfov_deg", "camera.hfov_deg=wide", "cues.warn=1", "=1"]
)
def test_a_mistake_on_the_command_line_is_blamed_on_set(tmp_path, assignment):
    with pytest.raises(PedcueError, match=r"^--set: "):
        load(tmp_path, "[camera]\nfps = 10", assignment)


def test_the_commented_file_shows_valid_examples_and_true_defaults(tmp_path):
    text = COMMENTED.read_text()
    load(tmp_path, re.sub(r"(?m)^#(?=\w+ = )", "", text))
    defaults = re.sub(r"(?m)^# Example.*\n(#\w+ = .*\n)+", "", text)
    assert load(tmp_path, re.sub(r"(?m)^#(?=\w+ = )", "", defaults)) == load_settings([COMMENTED])


def test_no_setting_has_the_union_that_crashes_msgspec_at_exit():
    unions = [each for each in fields_of(Settings).values() if isinstance(each, inspect.UnionType)]
    with_lists = [each for each in unions if any(hasattr(one, "item_type") for one in each.types)]
    assert with_lists
    assert not any(getattr(one, "pattern", None) for each in with_lists for one in each.types)
