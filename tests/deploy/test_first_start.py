"""From a freshly written card to a unit that has passed its fitting, on a whole machine.

Every start is slow, so this is one story, told in order.
"""

import json
import re

import numpy as np
import pytest

from pedcue.settings.layers import load_settings
from pedcue.setup.marks import marks_of
from support import machine as qemu
from support import pi_card, rig, walker
from support.phone import Phone

pytestmark = pytest.mark.slow

MQTT_PASSWORD = "the-fleet-s-mqtt-password"
FLEET = """
capture = { width_px = 640, small_width_px = 640, fps = 5 }
mqtt = { username = "van", password_file = "mqtt.password" }
runtime = { threads = 1, network = "slim", min_fps = 1 }
"""
CAN_CARDS = ["-object", "can-bus,id=bus", *["-device", "kvaser_pci,canbus=bus"] * 2]
# The second CAN card and the second radio leave the unit, to be the vehicle's and the phone's.
OUTSIDE = """
ip netns add outside
ip link set can1 netns outside
iw phy $(cat /sys/class/net/wlan1/phy80211/name) set netns name outside
ip -n outside link set can1 up type can bitrate 500000
"""
DRIVE = """
systemctl stop wheels || true
systemd-run --quiet --unit wheels ip netns exec outside \
    cangen can1 -g 100 -e -I 18FEF100 -L 8 -D FF00{kmh:02X}FFFFFFFFFF
"""
JOIN_WIFI = """
wpa_passphrase {ssid} {password} > /tmp/phone.conf
ip netns exec outside wpa_supplicant -B -i wlan1 -c /tmp/phone.conf
ip netns exec outside busybox udhcpc -i wlan1 -t 30 -nq -s /bin/true
ip -n outside address add 10.42.0.99/24 dev wlan1
ip netns exec outside busybox wget -qO- http://10.42.0.1:8080/
"""


@pytest.fixture
def system(tmp_path_factory):
    """With pictures of a walker at each mark, from a camera that is not quite straight."""
    if why := qemu.why_unavailable():
        pytest.skip(why)
    folder = pi_card.build_system(qemu.kept_folder(tmp_path_factory) / "pi", "trixie")
    aim = "profile=pi3-wide", "height_m=1.6", "pitch_deg=7", "yaw_deg=-3"
    truth = load_settings([], ["vehicle.profile=van", *(f"camera.{each}" for each in aim)])
    (scenes := folder / "root/srv/scenes").mkdir(exist_ok=True)
    for index, mark in enumerate(marks_of(truth)):
        np.save(scenes / f"{index}.npy", walker.pictures(truth, mark[1:3])["front"])
    return folder


def test_a_card_becomes_a_fitted_unit_through_power_cuts(
    system, packages, signer, browser, tmp_path
):
    (tmp_path / "fleet.toml").write_text(FLEET)
    (tmp_path / "mqtt.password").write_text(MQTT_PASSWORD)
    options = ["--name", "Van 7", "--key", signer.key_file, "--config", "fleet.toml"]
    said = rig.pedcue(
        "card", "--out", "card", "--package", packages("trixie"), *options, cwd=tmp_path
    )
    ssid, password, key = re.findall(r"(?:Network: |Password: |/#)(\S+)", said.stdout)

    with pi_card.CardMachine(tmp_path, system) as machine:
        machine.copy_on(tmp_path / "card")
        start_with_power_cuts(machine)
        secrets = key, MQTT_PASSWORD, pi_card.PASSWORD_HASH, pi_card.WIFI_PASSWORD
        fat = machine.boot_partition()
        assert not [each for each in secrets if each.encode() in fat]

        machine.boot(devices=CAN_CARDS)
        check_system(machine, signer)
        check_wifi(machine, ssid, password)
        address = f"http://127.0.0.1:{machine.page_port}/#{key}"
        fit(machine, Phone(browser, address, tmp_path, qemu.SILENCE_S))
        machine.wait_for(
            lambda: machine.show("ActiveState", "pedcue-wifi") == "inactive", "the end"
        )
        assert machine.run("nmcli radio wifi") == "disabled"
        assert key not in machine.journal() and password not in machine.journal()
        machine.cut_power()

        check_next_start(machine.boot(devices=CAN_CARDS))


def start_with_power_cuts(machine):
    machine.boot().wait_for_console("on-line resizing required")
    machine.cut_power()
    machine.boot().wait_for_restart()
    assert {"0", "1"} == set(machine.led())
    assert b" resize" not in machine.boot_file("cmdline.txt")

    machine.boot(cable=False).wait_for_console("new user: name=fitter")
    # A cut soon after a download leaves an empty list, which apt takes to be up to date.
    machine.run("touch /var/lib/apt/lists/10.0.2.100_._Packages")
    machine.run("sync")  # so that cloud-init's note of having done it lasts
    machine.cut_power()
    machine.boot(cable=False).wait_for_console("Waiting for the internet")
    machine.wait_for(
        lambda: b"network cable" in machine.boot_file("pedcue-trouble.txt"), "the note"
    )
    machine.plug_cable()
    machine.wait_for_console("Unpacking pedcue")
    machine.cut_power()
    machine.boot().wait_for_console("the first start is done")
    machine.wait_for_restart()


def check_system(machine, signer):
    mounts = machine.run("findmnt -rno TARGET,FSTYPE,VFS-OPTIONS")
    for mount in ("/ overlay", "/var/lib/pedcue ext4 rw", "/boot/firmware vfat ro"):
        assert re.search(f"^{mount}", mounts, re.MULTILINE), mounts
    assert machine.run("hostname; ls /etc/imager-was-here").split() == [
        "depot-pi",
        "/etc/imager-was-here",
    ]
    assert pi_card.PASSWORD_HASH in machine.run("getent shadow fitter")
    assert "regdom=GB" in machine.run("cat /proc/cmdline")
    assert machine.boot_file("config.txt").count(b"dtoverlay=uart0-pi5") == 1
    assert machine.run("ls /boot/firmware").split() == [
        "cmdline.txt",
        "config.txt",
        "initramfs8",
        "meta-data",
    ]
    assert machine.run("cat /etc/pedcue/signing.pub") == signer.key_file.read_text().strip()
    assert (
        machine.run("cd /etc/pedcue; stat -c %U:%G:%a setup.key mqtt.password").split()
        == ["root:pedcue:640"] * 2
    )
    assert not machine.run("dpkg --audit; find /var/lib /etc -name '*pedcue-[cf][ai]r*'")


def check_wifi(machine, ssid, password):
    machine.wait_for(lambda: "DHCP, IP range" in machine.journal(), "the network")
    machine.wait_for(lambda: ":8080" in machine.run("ss -ltn"), "the page")
    assert machine.run(f"stat -c %U /proc/{machine.show('MainPID', 'pedcue-setup')}") == "pedcue"
    machine.run(OUTSIDE)
    said = machine.run(JOIN_WIFI.format(ssid=ssid, password=password))
    assert "lease of 10.42.0." in said and "pedcue fitting" in said


def fit(machine, phone):
    """The camera is stalled where no picture is needed, which leaves the one processor free."""
    pid = machine.show("MainPID")
    phone.see("#name", "Van 7")
    phone.go_to("measure")
    phone.fill(
        {"vehicle.profile": "Van", "camera.lens": "Camera Module 3 Wide", "camera.height_m": "1,6"}
    )
    phone.fill({"camera.left_m": "0"})
    assert phone.press("#save") == "Saved, and in use."
    phone.look_over("machine-measure")

    phone.go_to("wire")
    assert "nothing is heard" in phone.press("#bitrate").lower()
    assert "DOWN" in machine.run("ip link show can0")
    machine.run(DRIVE.format(kmh=0))
    assert "500 kbit/s" in phone.press("#bitrate")
    phone.see("#inputs", "0.0 km/h")
    assert "<LISTEN-ONLY>" in machine.run("ip -details link show can0")
    assert machine.run("cat /sys/class/net/can0/statistics/tx_packets") == "0"
    machine.run(DRIVE.format(kmh=9))
    phone.see("#banner", "is moving")
    assert "while the vehicle moves" in phone.press("#alert")
    machine.run(DRIVE.format(kmh=0))
    phone.wait_for(lambda: not phone.text("#banner"), "the vehicle to stand")
    assert not phone.press("#alert")
    phone.see("#links", "alert on the pins: working")
    assert not phone.press("#try-right")
    machine.wait_for(lambda: " 27 1.0" in machine.run("cat /run/fakes/changes"), "the lamp")
    for part in ("left", "right", "ready", "unknown", "buzzer"):
        assert not phone.press(f"#works-{part}")
    phone.look_over("machine-wire")

    machine.run("printf well > /run/fakes/condition")
    phone.go_to("look")
    phone.see_picture("front")
    phone.look_over("machine-look")
    phone.go_to("walk")
    phone.fill({"stature": "1.78"})

    def stand_at(index):
        machine.run(f"cd /run/fakes; cp /srv/scenes/{index}.npy new; mv new scene.npy; sleep 0.5")

    phone.walk(4, stand_at)
    assert phone.press("#save-angles") == "Saved, and in use."
    phone.look_over("machine-walk")

    phone.go_to("verdict")
    assert not phone.press("#check")
    assert phone.text("#findings h2") == "Passed", phone.text("#findings")
    phone.look_over("machine-verdict")
    assert "Van 7" in phone.download("#record", "*record.html").read_text()
    assert machine.show("MainPID") == pid
    machine.run("printf stalled > /run/fakes/condition")
    assert not phone.press("#close")


def check_next_start(machine):
    def status():
        return json.loads(
            machine.run("cat /run/pedcue/status.json || echo {}", False).split("\n")[-1] or "{}"
        )

    machine.wait_for(lambda: status().get("links") == {"alert on the pins": "working"}, "the alert")
    machine.wait_for(lambda: "bitrate 500000" in machine.run("ip -details link"), "the link")
    assert "pitch_deg" in machine.run("cat /var/lib/pedcue/fitting/settings-*")
    assert machine.show("ConditionResult", "pedcue-setup") == "no"
    assert ":8080" not in machine.run("ss -ltn") and "type AP" not in machine.run("iw dev")

    machine.run("touch /run/fakes/low-6")
    machine.wait_for(lambda: machine.show("ActiveState", "pedcue-setup") == "active", "the page")
