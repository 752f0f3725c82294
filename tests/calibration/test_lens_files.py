"""Lenses as calibration tools save them. OpenCV's own projection is the judge."""

import json

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pedcue.calibration.lens_file import read_lens
from pedcue.errors import PedcueError
from pedcue.geometry.lens import Lens
from pedcue.settings.scene import Camera
from support.stories import SIZE_PX

MATRIX = np.array([[800.0, 0, 630], [0, 800, 370], [0, 0, 1]])
DISTORTION = np.array([[-0.2, 0.05, 1e-3, -2e-3, 0.0]])
ROS = """image_width: 1280
image_height: 720
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [800, 0, 630, 0, 800, 370, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2, 0.05, 0.001, -0.002, 0]
"""
KALIBR = """cam0:
  camera_model: pinhole
  distortion_coeffs: {}
  distortion_model: {}
  intrinsics: {}
  resolution: [640, 360]
cam1:
  intrinsics: [1, 2, 3, 4]
"""
STANDARD = {
    "ros.yaml": ROS,
    "camera_info.txt": "header:\n  seq: 1\nheight: 720\nwidth: 1280\ndistortion_model: plumb_bob\n"
    f"D: {DISTORTION[0].tolist()}\nK: {MATRIX.ravel().tolist()}\nroi:\n  width: 0\n---\nheader:",
    "plain.json": json.dumps({"mtx": MATRIX.tolist(), "dist": DISTORTION.tolist()}, indent="\t"),
    "nested.yaml": yaml.dump({"camera_matrix": MATRIX.tolist(), "dist_coeff": DISTORTION.tolist()}),
    "kalibr.yaml": KALIBR.format([-0.2, 0.05, 1e-3, -2e-3], "radtan", [400, 400, 314.75, 184.75]),
    "slam.yaml": "%YAML:1.0\nCamera.fx: 800\nCamera.fy: 800\nCamera.cx: 630\nCamera.cy: 370\n"
    "Camera.k1: -0.2\nCamera.k2: 0.05\nCamera.p1: 1e-3\nCamera.p2: -2e-3\n",
}

WIDE = np.array([[570.0, 0, 630], [0, 570, 370], [0, 0, 1]])
BENDING = [-0.05, -0.02, 0.008, -0.002]
UNNAMED = json.dumps({"DIM": SIZE_PX, "K": WIDE.tolist(), "D": [[k] for k in BENDING]})
FISHEYE = {
    "kalibr.yaml": KALIBR.format(BENDING, "equidistant", [285, 285, 314.75, 184.75]),
    "opencv.json": json.dumps(json.loads(UNNAMED) | {"fisheye_model": 1}),
    "gyroflow.json": json.dumps(
        {
            "calib_dimension": {"w": 1280, "h": 720},
            "fisheye_params": {"camera_matrix": WIDE.tolist(), "distortion_coeffs": BENDING},
        }
    ),
}


def read(path, text=None, model=None):
    if text is not None:
        path.write_text(text, "utf-8-sig", newline="\r\n")
    return Lens(Camera(**read_lens(path, SIZE_PX, model)), SIZE_PX)


@pytest.mark.parametrize("name", ["lens.yml", "lens.xml", "lens.json", "lens.npz", *STANDARD])
def test_every_kind_of_calibration_file_gives_opencvs_lens(tmp_path, name):
    path = tmp_path / name
    if name == "lens.npz":
        np.savez(path, mtx=MATRIX, dist=DISTORTION, rvecs=np.zeros((20, 3, 1)))
    elif name not in STANDARD:
        storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
        half_size = {"camera_matrix": np.array([[400, 0, 314.75], [0, 400, 184.75], [0, 0, 1]])}
        for key, value in {"image_width": 640, "image_height": 360, **half_size}.items():
            storage.write(key, value)
        storage.write("distortion_coefficients", DISTORTION)
        storage.release()
    lens = read(path, STANDARD.get(name))
    theirs, _ = cv2.projectPoints(
        np.array([[3, 1, 5.0]]), np.zeros(3), np.zeros(3), MATRIX, DISTORTION
    )
    assert lens.pixels([5, -3, 1.0]) == pytest.approx(theirs[0, 0] + 0.5, abs=0.2)


@pytest.mark.parametrize("name", [*FISHEYE, "unnamed.json"])
def test_a_fisheye_projects_as_opencvs_does_in_both_directions(tmp_path, name):
    lens = read(tmp_path / name, FISHEYE.get(name, UNNAMED), None if name in FISHEYE else "fisheye")
    right, down = np.array([[0, 0.2, -1.5, 3.2], [0, 0.1, 0.8, 0.3]])
    points = np.stack([right, down, np.ones(4)], 1)[None]
    theirs, _ = cv2.fisheye.projectPoints(points, np.zeros(3), np.zeros(3), WIDE, np.array(BENDING))
    assert lens.pixels(points[0, :, [2, 0, 1]].T * (1, -1, 1)) == pytest.approx(
        theirs[0] + 0.5, abs=0.2
    )
    assert lens.directions(theirs[0] + 0.5) == pytest.approx(np.c_[-right, down], abs=0.005)


def test_four_coefficients_with_no_model_are_asked_about(tmp_path):
    with pytest.raises(PedcueError, match="--lens-model fisheye"):
        read(tmp_path / "lens.json", UNNAMED)
    with pytest.raises(PedcueError, match="names the standard model"):
        read(tmp_path / "lens.yaml", ROS, "fisheye")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("plumb_bob", "omni", "the omni model"),
        ("image_height: 720", "image_height: 960", "not the shape"),
        ("camera_matrix", "projection", "no camera_matrix"),
        ("0, 800, 370", "0, 600, 370", "square pixels"),
        ("-0.2, 0.05", "-0.9, 0", "folds"),
        ("630", "1250", "centre"),
        ("front", "!!binary AAAA", "pickled"),
        ("front", "[" * 5000, "not a calibration"),
        ("[800, 0,", "&again [*again, *again,", "calibration|camera_matrix"),
    ],
    ids=lambda value: value[:20],
)
def test_a_calibration_that_does_not_fit_is_refused_by_name(tmp_path, old, new, cause):
    with pytest.raises(PedcueError, match=rf"lens\.yaml.*({cause})"):
        read(tmp_path / "lens.yaml", ROS.replace(old, new))


@given(
    st.sampled_from([*STANDARD.values(), *FISHEYE.values()]),
    st.integers(0, len(ROS)),
    st.integers(0, 9),
    st.text('0123456789e-.,[]{}<>&*!?": \n', max_size=5),
)
def test_a_damaged_calibration_is_refused_or_gives_a_lens(
    tmp_path_factory, text, at, cut, inserted
):
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_text(text[:at] + inserted + text[at + cut :])
    try:
        assert 0 <= read_lens(path, SIZE_PX)["hfov_deg"] < 180
    except PedcueError as error:
        assert "damaged.yaml" in str(error)
