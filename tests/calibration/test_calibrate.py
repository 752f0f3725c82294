import tomllib

import numpy as np
import PIL.Image
import pytest
from click.testing import CliRunner

from pedcue.calibration.picture import blind_distance_m
from pedcue.cli import main
from pedcue.settings.layers import load_settings
from pedcue_trainer.simulate.export import write_video
from support.stories import configured, drive, mounted

LENS = ["--set", "camera.hfov_deg=66", "--set", "camera.height_m=1.3"]


def calibrate(*arguments):
    return CliRunner().invoke(main, ["calibrate", *map(str, arguments)])


def test_a_short_drive_gives_the_mounting_a_usable_file_and_a_picture(tmp_path):
    world = drive(kmh=25, seconds=4, camera=mounted(pitch_deg=4, yaw_deg=-3), size_px=(640, 360))
    write_video(world, tmp_path / "drive.mp4", crf=20)
    result = calibrate(tmp_path / "drive.mp4", *LENS, "--picture", tmp_path / "check.png")
    assert "Blind distance" in result.stdout
    (tmp_path / "camera.toml").write_text(result.stdout)
    camera = load_settings([tmp_path / "camera.toml"]).camera
    assert (camera.pitch_deg, camera.yaw_deg) == pytest.approx((4, -3), abs=0.3)

    is_horizon = (np.asarray(PIL.Image.open(tmp_path / "check.png")) == (80, 200, 255)).all(axis=2)
    assert np.nonzero(is_horizon)[0].mean() == pytest.approx(180 - 493 * np.tan(0.07), abs=3)


def test_a_drive_with_a_fisheye_gives_its_mounting(tmp_path):
    camera = mounted(hfov_deg=120, lens_model="fisheye", pitch_deg=4, yaw_deg=-3)
    write_video(drive(kmh=25, seconds=4, camera=camera, size_px=(640, 360)), tmp_path / "a.mp4", 20)
    focal_px = 320 / np.radians(60)
    (tmp_path / "lens.yaml").write_text(f"K: [{focal_px}, {focal_px}, 319.5, 179.5]\nD: [0,0,0,0]")
    lens = ["--opencv", tmp_path / "lens.yaml", "--lens-model", "fisheye"]
    result = calibrate(tmp_path / "a.mp4", *LENS, *lens, "--picture", tmp_path / "check.png")
    (tmp_path / "camera.toml").write_text(result.stdout)
    found = load_settings([tmp_path / "camera.toml"]).camera
    assert (found.lens_model, found.hfov_deg) == ("fisheye", 120)
    assert (found.pitch_deg, found.yaw_deg) == pytest.approx((4, -3), abs=0.5)


def test_two_real_drives_with_one_camera_agree(shared):
    clips = [shared / f"data/jaad/JAAD_clips/video_{number:04}.mp4" for number in (263, 283)]
    one, other = (tomllib.loads(calibrate(clip, *LENS).stdout)["camera"] for clip in clips)
    assert one["yaw_deg"] < -3
    assert one["yaw_deg"] == pytest.approx(other["yaw_deg"], abs=0.7)
    assert one["pitch_deg"] == pytest.approx(other["pitch_deg"], abs=0.7)


def test_a_parked_vehicle_cannot_be_calibrated_but_can_be_checked(tmp_path):
    write_video(drive(kmh=0, seconds=1, size_px=(320, 180)), tmp_path / "parked.mp4", crf=20)
    result = calibrate(tmp_path / "parked.mp4", *LENS)
    assert result.exit_code == 1 and "parked.mp4: too little straight driving" in result.stderr
    assert "up to 3.6 m" in calibrate(tmp_path / "parked.mp4", *LENS, "--check").stdout
    assert "camera.height_m" in calibrate(tmp_path / "parked.mp4").stderr


def test_a_photo_can_be_checked(tmp_path):
    PIL.Image.new("RGB", (320, 180)).save(tmp_path / "street.JPG")
    calibrate(tmp_path / "street.JPG", *LENS, "--check", "--picture", tmp_path / "check.png")
    assert np.asarray(PIL.Image.open(tmp_path / "check.png")).any()


def test_the_blind_distance_runs_from_the_bumper():
    settings = configured(hfov_deg=90, height_m=2.0, to_bumper_m=1.0)
    assert blind_distance_m(settings, (1000, 500)) == pytest.approx(3.0)
    assert blind_distance_m(settings, (1000, 500), height_m=1.0) == pytest.approx(1.0)


def test_a_camera_that_is_turned_far_is_found_too(tmp_path):
    world = drive(kmh=25, seconds=4, camera=mounted(pitch_deg=13, yaw_deg=20), size_px=(640, 360))
    write_video(world, tmp_path / "drive.mp4", crf=20)
    found = tomllib.loads(calibrate(tmp_path / "drive.mp4", *LENS).stdout)["camera"]
    assert (found["pitch_deg"], found["yaw_deg"]) == pytest.approx((13, 20), abs=0.5)
