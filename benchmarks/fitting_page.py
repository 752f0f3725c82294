"""What an open fitting page costs the service: python benchmarks/fitting_page.py

The fake camera gives 1280x720 at 30 frames a second. Spells in which a phone asks for picture after
picture alternate with spells in which nobody asks.
"""

import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import rig

SPELLS, SPELL_S = 12, 5.0


def main(folder):
    picamera2 = rig.install_picamera2(folder / "picamera2")
    camera = rig.FakeCamera(folder / "camera", picamera2, rig.street(1280, 720))
    options = [f"--set=runtime.status_file={folder}/status", f"--set=update.state_dir={folder}"]
    service = rig.Running(folder, "picamera", *options, env=camera.env)
    service.next_with(reason="uncalibrated")
    idle = os.sched_param(0)
    page = subprocess.Popen(
        [*rig.PEDCUE, "setup", "--port=0", *options],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: os.sched_setscheduler(0, os.SCHED_IDLE, idle),  # as on a unit
    )
    site, key = page.stdout.readline().strip().split("/#")
    asking = urllib.request.Request(
        f"{site}/api/picture/front", None, {"Authorization": f"Bearer {key}"}
    )
    messages, pictures_ms = {False: [], True: []}, []
    for spell in range(SPELLS):
        is_open, seen, until_s = (
            bool(spell % 2),
            len(service.messages()),
            time.monotonic() + SPELL_S,
        )
        while (began_s := time.monotonic()) < until_s:
            if is_open:
                urllib.request.urlopen(asking).read()
                pictures_ms.append(1000 * (time.monotonic() - began_s))
            time.sleep(0.15)  # as the page does
        messages[is_open] += service.messages()[seen:]
    page.terminate()
    service.stop()
    for is_open, each in messages.items():
        ages_ms = [message["age_ms"] for message in each]
        fps, worst_ms = len(each) / (SPELLS / 2 * SPELL_S), np.percentile(ages_ms, 99)
        print(
            f"{'open' if is_open else 'shut'}: {fps:.1f} frames a second;"
            f" exposure to cue {np.mean(ages_ms):.1f} ms, 99% within {worst_ms:.0f}"
        )
    print(f"a picture takes {np.median(pictures_ms):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
