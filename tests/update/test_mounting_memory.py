import pytest

from pedcue.drivelog.reader import LoggedDrive
from pedcue.measurements import Mounting
from pedcue.settings.scene import Camera
from pedcue.update.mounting_memory import FILE_NAME, MountingMemory
from pedcue.world.ego.mounting import Extrinsics
from support import rig

LENS = Camera(hfov_deg=66, height_m=1.3)


def after_a_drive(folder, pitch=0.05):
    extrinsics, memory = Extrinsics(LENS), MountingMemory(folder, "picamera")
    for _ in range(100):
        extrinsics.pitch.update(pitch, 0.01, 0.1)
        extrinsics.yaw.update(-0.1, 0.01, 0.1)
    memory.exchange(LENS, extrinsics.learned)
    memory.close()
    return extrinsics.learned


def recalled(folder, camera=LENS, source="picamera"):
    memory = MountingMemory(folder, source)
    memory.close()
    return memory.exchange(camera, None)


def test_angles_are_remembered_for_the_same_camera_and_lens_alone(tmp_path):
    learned = after_a_drive(tmp_path)
    assert recalled(tmp_path) == learned == Mounting(2.86, -5.72)
    assert recalled(tmp_path, Camera(hfov_deg=102)) is None
    assert recalled(tmp_path, source="/dev/video0") is None


def test_the_card_is_written_only_for_a_real_change(tmp_path):
    first = after_a_drive(tmp_path)
    after_a_drive(tmp_path, pitch=0.051)
    assert recalled(tmp_path) == first
    assert after_a_drive(tmp_path, pitch=0.07) == recalled(tmp_path) != first


@pytest.mark.parametrize("damage", [b"", b"\xff\x00", b'{"mounting": 3}'])
def test_a_damaged_file_is_replaced(tmp_path, damage):
    (tmp_path / FILE_NAME).write_bytes(damage)
    assert recalled(tmp_path) is None
    assert after_a_drive(tmp_path) == recalled(tmp_path)


def test_a_missing_folder_is_named_and_stops_nothing(tmp_path, caplog):
    after_a_drive(tmp_path / "absent")
    assert caplog.text.count("the mounting is not remembered") == 1


def test_the_service_starts_from_them_and_its_log_holds_them(tmp_path, camera, start):
    learned, log = after_a_drive(tmp_path), tmp_path / "drive.mcap"
    settings = ["camera.hfov_deg=66", "camera.height_m=1.3", f"update.state_dir={tmp_path}"]
    running = start("picamera", "--log", log, *(f"--set={each}" for each in settings))
    rig.wait_for(lambda: sum(m.get("frame") is not None for m in running.messages()) > 3)
    running.stop()
    assert [m.remembered for m in LoggedDrive(log).measurements() if m.remembered] == [learned]


def test_the_bonnet_is_remembered_with_the_angles(tmp_path):
    memory, learned = MountingMemory(tmp_path, "picamera"), Mounting(1.0, 2.0, [0.2] * 11)
    memory.exchange(LENS, learned)
    memory.close()
    assert recalled(tmp_path) == learned


def test_the_file_of_0_2_0_opens(tmp_path):
    (tmp_path / FILE_NAME).write_text(
        '{"source":"picamera","lens":[66.0,"standard",[],[0.5,0.5]],'
        '"mounting":{"pitch_deg":2.86,"yaw_deg":-5.72}}'
    )
    assert recalled(tmp_path) == Mounting(2.86, -5.72)
