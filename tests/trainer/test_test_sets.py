"""Readers of the public test sets, on small folders of the same form."""

import numpy as np
import PIL.Image
import pytest
from tfrecord.writer import TFRecordWriter

from pedcue import PedcueError
from pedcue_trainer.data import kitti_raw, stills


def test_bdd_is_split_by_ride_and_counts_riders_but_not_cars(tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for ride in range(60):
        for frame in "ab":
            name = f"{ride:08x}-{frame * 8}"
            PIL.Image.new("RGB", (8, 8)).save(tmp_path / f"images/{name}.jpg")
            (tmp_path / f"labels/{name}.txt").write_text("5 0.5 0.5 0.1 0.2\n2 0.2 0.2 0.1 0.1\n")
    (left_out := tmp_path / "left_out.txt").write_text("")
    test, validation = (
        list(stills.bdd(tmp_path, left_out, each)) for each in ("test", "validation")
    )
    rides = [{still.name[:8] for still in each} for each in (test, validation)]
    assert all(rides) and rides[0].isdisjoint(rides[1]) and len(test) == 2 * len(rides[0])
    assert test[0].is_night and test[0].people == pytest.approx(np.array([[576, 288, 704, 432]]))
    left_out.write_text("\n".join(rides[0]))
    assert list(stills.bdd(tmp_path, left_out, "test")) == []


def test_waymo_gives_people_and_cyclists_of_the_even_drives(tmp_path):
    PIL.Image.new("RGB", (8, 8)).save(picture := tmp_path / "frame.jpg")
    sides = {"xmin": 0.25, "ymin": 0.25, "xmax": 0.5, "ymax": 0.75}
    record = {f"image/object/bbox/{name}": ([at] * 3, "float") for name, at in sides.items()}
    record["image/object/class/label"] = [1, 2, 4], "int"
    record["image/encoded"] = picture.read_bytes(), "byte"
    for drive in (12, 13):
        writer = TFRecordWriter(str(tmp_path / f"segment-{drive}_0.tfrecord"))
        writer.write(record)
        writer.close()
    [still] = stills.waymo(tmp_path)
    assert (still.name, still.people.tolist()) == ("segment-12_0", [[240, 160, 480, 480]] * 2)


def test_a_kitti_drive_gives_its_lens_speed_and_yaw_rate(tmp_path):
    drive = tmp_path / "drive"
    with pytest.raises(PedcueError, match=r"drive: not a drive of KITTI"):
        kitti_raw.read_drive(drive)
    for folder in ("oxts/data", "image_02/data"):
        (drive / folder).mkdir(parents=True)
    calibration = "S_rect_02: 1000 400\nP_rect_02: 500 0 500 0 0 500 100 0 0 0 1 0\n"
    (tmp_path / "calib_cam_to_cam.txt").write_text(calibration)
    (drive / "oxts/timestamps.txt").write_text("2011-09-26 13:02:25.9\n2011-09-26 13:02:26.0\n")
    for frame in range(2):
        np.savetxt(drive / f"oxts/data/{frame}.txt", np.arange(30)[None] / 100)
        PIL.Image.new("RGB", (8, 8)).save(drive / f"image_02/data/{frame}.png")
    read = kitti_raw.read_drive(drive)
    assert (read.camera.hfov_deg, read.camera.fps) == pytest.approx((90, 10))
    assert (read.speeds_mps[0], read.yaw_rates_dps[0]) == pytest.approx((0.08, np.degrees(0.22)))
