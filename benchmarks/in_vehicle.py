"""The figures of docs/reference/recover.md. Needs mosquitto, and a temporary folder on a real disk.

python benchmarks/in_vehicle.py [service] [updates] [soak] [fuzz]
"""

import logging
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from pedcue import default_bundle
from pedcue.bundle import MODEL_FILES
from pedcue.inputs import can_decoders, can_frames, mqtt, nmea, serial
from pedcue.inputs.readings import Items, Reading
from pedcue.settings.wiring import Can
from pedcue.sources.video import read_video
from pedcue.transport.checksum import nmea_checksum
from pedcue.update import manifest
from support import power_cuts, rig
from support import soak as soaking

RUNS = 5
KILLS = 1000
SOAK_FRAMES = int(os.environ.get("SOAK_FRAMES", 200_000))
FUZZ_INPUTS = 1_000_000


def service(folder: Path) -> None:
    """The live service at 1280x720, with the fake camera, a broker and a port."""
    scene = next(read_video(default_bundle().parent / "demo.mp4")).image
    broker, cable = rig.Broker(folder).start(), rig.Cable(folder / "port").plug()
    camera = rig.FakeCamera(folder / "camera", rig.install_picamera2(folder / "picamera2"), scene)
    found: dict[str, list[float]] = {}

    def seconds_until(name: str, began_s: float, blind: bool | None) -> None:
        """Until the far end of the serial port has a sentence that says so."""
        wanted = {None: ("fault", "degraded"), True: ("fault",), False: ("degraded",)}[blind]
        rig.wait_for(lambda: any(fields[1] in wanted for fields in cable.sentences("PCUEF")))
        found.setdefault(f"{name}, s", []).append(time.monotonic() - began_s)

    try:
        for _ in range(RUNS):
            cable.received.clear()
            began_s = time.monotonic()
            outputs = ["--mqtt", broker.url, "--serial", cable.path]
            running = rig.Running(folder, "picamera", *outputs, env=camera.env)
            try:
                seconds_until("start to first message", began_s, None)
                seconds_until("start to first frame", began_s, False)
                time.sleep(2)
                resident_mb = soaking.resident_mb(running.process.pid)
                found.setdefault("resident, MB", []).append(resident_mb)
                for condition in ("stalled", "frozen"):
                    for name, now in ((f"{condition} to fault", condition), ("resumed", "well")):
                        camera.set(condition=now)
                        cable.received.clear()
                        seconds_until(name, time.monotonic(), now != "well")
            finally:
                began_s = time.monotonic()
                assert running.stop() == 0
            found.setdefault("SIGTERM to exit, s", []).append(time.monotonic() - began_s)
    finally:
        broker.stop()
        cable.unplug()
    for name, values in found.items():
        print(f"{name:28} median {statistics.median(values):.2f}, worst {max(values):.2f}")


def updates(folder: Path) -> None:
    files = {name: (default_bundle() / name).read_bytes() for name in MODEL_FILES}
    for name in ("kills", "cuts"):
        (folder / name).mkdir()
    print(
        "killed updates:", dict(power_cuts.kill_updates(rig.Unit(folder / "kills"), files, KILLS))
    )
    cuts = power_cuts.cut_every_write(rig.Unit(folder / "cuts"))
    print(f"different disks that a cut can leave: {cuts[3]} run the old model, {cuts[4]} the new")


def soak(folder: Path) -> None:
    tally, thrown = soaking.soak(folder, SOAK_FRAMES, calm_s=2.5)
    print(f"{tally.frames} frames, {thrown.total()} faults, reasons {dict(tally.reasons)}")
    for name, warm_mb, last_mb in zip(
        ("resident", "heap"), tally.warm_mb, tally.last_mb, strict=True
    ):
        print(f"{name}: {warm_mb:.1f} MB after the first tenth, {last_mb:.1f} MB at the end")


def fuzz(folder: Path) -> None:
    """Mutations of valid input. Any exception but a refusal ends the run."""
    signed = rig.Unit(folder).stick(3) / manifest.UPDATE_FOLDER / manifest.MANIFEST
    chance = random.Random(0)
    pieces = [
        b"",
        b"-",
        b"1e999",
        b"9" * 40,
        b"null",
        b'"',
        b"[" * 200,
        b"{",
        b"\\ud800",
        b"../",
        b",",
    ]

    def repaired(body: bytes) -> bytes:
        """With a right checksum, so that it does not hide the parser."""
        return b"$%s*%02X\r\n" % (body, nmea_checksum(body))

    def first(heard: Items) -> Reading | None:
        return next((item for item in list(heard) if isinstance(item, Reading)), None)

    def on_can(data: bytes) -> Items:
        return can_frames.read_frame(decoders, int.from_bytes(data[:4]), True, data[4:])

    decoders = can_decoders.choose_decoders(Can())
    for name, parse, valid in (
        ("manifest", manifest.parse_manifest, signed.read_bytes()),
        (
            "MQTT",
            lambda data: first(mqtt.read_payload(data)),
            b'{"speed_mps": 8.5, "yaw_rate_dps": -2}',
        ),
        ("serial", lambda data: first(serial.read_line(repaired(data))), b"PCUEV,8.5,-2"),
        (
            "NMEA",
            lambda data: first(nmea.read_sentence(repaired(data).decode("latin-1")).heard),
            b"GPRMC,120000,A,5000.0,N,00800.0,E,10.0,90.0,010126,,,A",
        ),
        ("J1939", lambda data: first(on_can(data)), bytes.fromhex("18FEF100FF0024FFFFFFFFFF")),
        ("OBD-II", lambda data: first(on_can(data)), bytes.fromhex("18DAF11003410D24")),
    ):
        accepted: Counter[bool] = Counter()
        for _ in range(FUZZ_INPUTS):
            data = bytearray(valid)
            for _ in range(chance.randint(1, 3)):
                at = chance.randrange(len(data) + 1)
                piece = chance.choice([chance.randbytes(1), chance.choice(pieces)])
                data[at : at + chance.randrange(4)] = piece
            try:
                accepted[parse(bytes(data)) is not None] += 1
            except manifest.Refused:
                accepted[False] += 1
        print(f"{name}: {accepted[True]} accepted, {accepted[False]} refused")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {part.__name__: part for part in (service, updates, soak, fuzz)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](Path(temporary))
