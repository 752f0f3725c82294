"""`pedcue card` on a desktop. tests/deploy/test_first_start.py starts a machine from its files."""

import re
import subprocess
import tomllib

import cv2
import pytest
from click.testing import CliRunner

from pedcue.cli import main

PACKAGE = "pedcue_0.3.0+deb13_arm64.deb"


@pytest.fixture(autouse=True)
def office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dist").mkdir()
    (tmp_path / "dist" / PACKAGE).write_bytes(b"!<arch>\ndebian-binary   ")


def card(*arguments, out="card"):
    return CliRunner().invoke(
        main, ["card", "--out", out, *map(str, arguments)], catch_exceptions=False
    )


def test_the_files_bring_the_fleets_settings_and_the_label_opens_the_unit(tmp_path, signer):
    (tmp_path / "fleet").mkdir()
    (tmp_path / "fleet/login").write_text("secret")
    (tmp_path / "fleet/all.toml").write_text("mqtt = {username = 'van', password_file = 'login'}")
    name = 'Vän "7"; $(reboot)'
    said = card("--name", name, "--key", signer.key_file, "--config", "fleet/all.toml").output
    assert sorted(path.name for path in (tmp_path / "card").iterdir()) == ["config.txt", "pedcue"]
    ours = tmp_path / "card/pedcue"
    subprocess.run(["sha256sum", "--quiet", "--check", "SHA256SUMS"], cwd=ours, check=True)
    settings = tomllib.loads((ours / "etc/pedcue.toml").read_text())
    assert settings["vehicle"]["name"] == name
    assert settings["mqtt"]["password_file"] == "/etc/pedcue/login"
    assert (ours / "secrets/login").read_text() == "secret"
    assert (ours / "etc/signing.pub").read_bytes() == signer.key_file.read_bytes()

    label, key = (
        tmp_path / "label-van-7-reboot.png",
        (ours / "secrets/setup.key").read_text().strip(),
    )
    picture, password = cv2.imread(str(label)), re.search(r"Password: (\w+)", said)[1]
    halves = picture[:, : picture.shape[1] // 2], picture[:, picture.shape[1] // 2 :]
    wifi, address = (cv2.QRCodeDetectorAruco().detectAndDecode(half)[0] for half in halves)
    assert re.fullmatch(rf"WIFI:T:WPA;S:pedcue-van-7-reboot-\w+;P:{password};;", wifi)
    assert address == f"http://10.42.0.1:8080/#{key}" and address in said
    assert password not in key and label.stat().st_mode & 0o007 == 0
    assert key not in card("--name", "Van 8", out="other").output


def test_on_the_boot_partition_itself_everything_of_imagers_stays(tmp_path):
    (boot := tmp_path / "bootfs").mkdir()
    imager = dict.fromkeys(["cmdline.txt", "firstrun.sh", "user-data", "network-config"], "mine")
    for name, text in (imager | {"config.txt": "[pi4]\r\nover_voltage=1\r\n"}).items():
        (boot / name).write_text(text)
    (tmp_path / "hat.txt").write_text("dtoverlay=mcp2515-can0")
    for _ in range(2):
        assert card("--config-txt", "hat.txt", "--force", out="bootfs").exit_code == 0
    assert {name: (boot / name).read_text() for name in imager} == imager
    lines = (boot / "config.txt").read_text().splitlines()
    assert lines[:5] == [
        "cmdline=pedcue/cmdline.txt",
        "[pi4]",
        "over_voltage=1",
        "[all]",
        "dtoverlay=mcp2515-can0",
    ]
    assert lines.count("dtoverlay=mcp2515-can0") == 1


@pytest.mark.parametrize("idle", ["#dtparam=spi=on", "[cm5]\ndtparam=spi=on"])
def test_a_hats_line_is_added_though_it_stands_in_a_comment_or_for_another_board(tmp_path, idle):
    (boot := tmp_path / "bootfs").mkdir()
    (boot / "cmdline.txt").touch()
    (boot / "config.txt").write_text(idle)
    (tmp_path / "hat.txt").write_text("dtparam=spi=on")
    assert card("--config-txt", "hat.txt", out="bootfs").exit_code == 0
    assert "\n[all]\ndtparam=spi=on\n" in (boot / "config.txt").read_text()


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({"label-unit.png": "another unit's"}, [], "never overwritten"),
        ({"card/config.txt": "someone's"}, [], "never overwritten"),
        ({"card/pedcue/notes": "someone's"}, ["--force"], "holds other files"),
        ({}, ["--label", "card/label.png"], "outside card"),
        ({"a.deb": "text"}, ["--package", "a.deb"], "not a Debian package"),
        ({"a.deb": "!<arch>\ndebian-binary"}, ["--package", "a.deb"], "build-packages.sh"),
        ({"dist/pedcue_0.2.9+deb13_arm64.deb": "!<arch>\ndebian-binary"}, [], "two packages"),
        ({"signing.key": "PRIVATE KEY"}, ["--key", "signing.key"], "not an Ed25519 public key"),
        ({}, ["--set", "mqtt.ca_file=/nowhere/ca.crt"], "no such file"),
        ({"setup.key": "x"}, ["--set", "mqtt.key_file=setup.key"], "rename it"),
        ({}, ["--set", "camera.hfov=66"], "the nearest is 'camera.hfov_deg'"),
        ({}, ["--set", "capture.source=picam"], "must be a camera"),
        ({}, ["--set", "cameras.rear.height_m=1"], "cameras.rear.source"),
        ({}, ["--set", "cameras.top.source=picamera:1"], "cameras.top.yaw_deg"),
        ({}, ["--set", "mqtt.url=broker:1883"], "mqtt://HOST:PORT"),
        ({}, ["--set", "mqtt.url=mqtt://van:secret@broker"], "use mqtt.password_file"),
        ({"van.dbc": "text"}, ["--set", "can.dbc=van.dbc", "--set", "can.speed=A.B"], "van.dbc"),
        ({}, ["--set", "recorder.folder=drives"], "/var/lib/pedcue/drives"),
        ({}, ["--set", "runtime.status_file=/tmp/status"], "remove them"),
        ({"card/cmdline.txt": "", "card/config.txt": "auto_initramfs=0"}, [], "let it finish"),
        ({"hat.txt": "os_prefix=new/"}, ["--config-txt", "hat.txt"], "os_prefix"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(files, arguments, words, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    before = sorted(tmp_path.rglob("*"))
    result = card(*arguments)
    assert result.exit_code == 1 and words in result.output
    assert sorted(tmp_path.rglob("*")) == before
