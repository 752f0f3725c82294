"""Reviews of a vehicle with several cameras."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from pedcue.drivelog.reader import LoggedDrive
from pedcue.outputs.mp4 import Mp4Writer
from pedcue.recorder.outputs import recorder_outputs
from pedcue.review.job import review
from pedcue.review.survey import Survey
from pedcue.settings.device import Recorder
from pedcue.sources.video import read_video
from pedcue.storage.files import fingerprint
from support.around import CAMERAS, FRONT_PX, shows_the_face, turn
from support.browser import show
from support.drives import logged, scripted, send
from support.reviews import table


def incident_in(log):
    drive = LoggedDrive(log)
    (incident,) = Survey.of(drive, drive.as_given()).incidents
    return incident


def test_the_table_card_and_filter_have_the_zone_and_the_fleet_names_the_camera(tmp_path, browser):
    logged(tmp_path / "fleet/truck/a.mcap", turn())
    logged(tmp_path / "fleet/van/a.mcap", scripted([(2, 3, 1, 2.5)], 8))
    page = review([tmp_path / "fleet"], tmp_path / "out")
    side, ahead = table(tmp_path / "out/incidents.csv")
    assert (side["zone"], side["camera"], side["least_distance_m"]) == ("right", "right", "0.3")
    assert (ahead["zone"], ahead["camera"]) == ("ahead", "")
    find = show(browser, f"{page.as_uri()}#incidents?zone=right")
    assert [row.get_attribute("data-zone") for row in find("#incidents tr[id]")] == ["right"]
    assert "Zone\nright, seen by the camera “right”" in find("#incidents article")[0].text
    assert [cell.text for cell in find(".faults")] == ["Visit: camera rear: stalled", "no"]


def test_a_camera_that_fails_for_a_moment_needs_no_visit(tmp_path):
    page = review([logged(tmp_path / "a.mcap", turn(rear_fails_s=7.5))], tmp_path / "out")
    assert "Visit:" not in page.read_text()


def test_from_above_the_rear_axle_cuts_in_and_the_body_passes_beside_the_rider(tmp_path):
    incident = incident_in(logged(tmp_path / "a.mcap", turn()))
    centre_m = complex(-6.5, -3 / np.radians(15))
    radii_m = [abs(complex(p.x_m, p.y_m) - centre_m) for p in incident.axle_path]
    assert radii_m == pytest.approx([abs(centre_m.imag)] * len(radii_m), abs=0.1)
    _, front_right, rear_right, _ = (complex(p.x_m, p.y_m) for p in incident.nearest_body)
    assert abs(front_right - rear_right) == pytest.approx(incident.vehicle_length_m, abs=0.02)
    then = next(p for p in incident.person_path if p.t_s == incident.nearest_body[0].t_s)
    along_m = (complex(then.x_m, then.y_m) - front_right) / (front_right - rear_right) * 8
    assert along_m == pytest.approx(complex(-3.2, -0.3), abs=0.06)


@pytest.mark.parametrize(("camera", "is_complete"), [("rear", True), ("right", False)])
def test_an_incident_is_incomplete_if_the_camera_that_saw_it_fails(tmp_path, camera, is_complete):
    def failing(report):
        cameras = CAMERAS | ({camera: ("stalled",)} if report.message.t > 4.5 else {})
        return dataclasses.replace(report, message=replace(report.message, cameras=cameras))

    assert incident_in(logged(tmp_path / "a.mcap", map(failing, turn()))).is_complete == is_complete


def filmed(reports, path):
    """The front camera's footage is at hand, and black."""
    with Mp4Writer(path, preset="ultrafast") as writer:
        for index in range(240):
            writer.write(np.zeros((*FRONT_PX[::-1], 3), np.uint8), index / 30)
    for report in reports:
        where = {"file": str(path), "file_frame": report.message.seq}
        measured = replace(report.measured, file_fingerprint=fingerprint(path), **where)
        yield dataclasses.replace(
            report, message=replace(report.message, **where), measured=measured
        )


def test_a_cut_of_the_front_footage_has_no_box_of_another_camera(tmp_path):
    log = logged(tmp_path / "a.mcap", filmed(turn(), tmp_path / "front.mp4"))
    assert "It shows the front camera alone." in review([log], tmp_path / "out").read_text()
    frames = list(read_video(next(tmp_path.glob("out/clips/*.mp4"))))
    assert len(frames) > 50 and max(frame.image.max() for frame in frames) < 20


def test_a_sharp_clip_of_all_cameras_is_blurred_on_every_tile_and_kept_over_a_cut(tmp_path):
    settings = Recorder(str(tmp_path / "truck"), clips=True, blur_heads=False)
    drive = filmed(turn(missed_s=[2.03]), tmp_path / "front.mp4")
    send(drive, *recorder_outputs(settings, live=False)[1])
    assert "front camera alone" not in review([tmp_path / "truck"], tmp_path / "out").read_text()
    frames = list(read_video(next(tmp_path.glob("out/clips/*.mp4"))))
    assert len(frames) == 80 and not any(map(shows_the_face, frames[1:]))
    assert frames[20].image[60:280, 260:700].std() > 10
