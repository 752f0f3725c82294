import PIL.Image

from support.rig import pedcue

CHECK = "--set camera.profile=pi3 --set camera.height_m=1.3 --set capture.width_px=320 --check"


def test_a_calibration_is_checked_on_the_live_camera(camera, tmp_path):
    arguments = ["calibrate", "picamera", *CHECK.split(), "--picture", tmp_path / "check.jpg"]
    camera.set(condition="absent")
    assert pedcue(*arguments).stderr.splitlines()[-1].startswith("Error: picamera: ")
    camera.set(condition="well")
    assert "Blind distance" in pedcue(*arguments).stdout
    with PIL.Image.open(tmp_path / "check.jpg") as picture:
        assert picture.width == 320
