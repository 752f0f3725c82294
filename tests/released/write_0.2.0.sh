#!/bin/bash
# Wrote the folder 0.2.0 with that release's own code. PYTHON must import pedcue 0.2.0.
#
#     write_0.2.0.sh FOLDER
set -euo pipefail

mkdir "$1" && cd "$1"
pedcue() { "$PYTHON" -m pedcue "$@"; }
train() { "$PYTHON" -c 'from pedcue_trainer.cli import main; main()' "$@"; }
assets=$("$PYTHON" -c 'import pedcue; print(pedcue.default_bundle().parent)')
unit=(--set update.state_dir=state --set update.public_key=signing.pub)

# Two seconds of the simulated demo, which end in a warning.
ffmpeg -v error -ss 4 -t 2 -i "$assets/demo.mp4" -vf fps=10,scale=640:360 -crf 30 footage.mp4
pedcue run footage.mp4 --config "$assets/demo.toml" --log drive.mcap --jsonl cues.jsonl
pedcue review drive.mcap --out review
pedcue run footage.mp4 --config "$assets/demo.toml" --set recorder.folder=drives --set recorder.clips=true

# Six simulated people, of whom three face left and three right.
ffmpeg -v error -loop 1 -r 10 -i "$assets/selftest.jpg" -t 2 people.mp4
train label people.mp4 --every-s 0.6 --out labels

# Version 2 holds models and settings, and is kept. Version 3 holds settings, and is on trial.
train keygen keys
mv keys/signing.pub .
echo 'cues.warn_ttc_s = 3.5' > fleet.toml
train bundle "$assets/bundle" --settings fleet.toml --key keys/signing.key --version 2 --out stick
pedcue update stick "${unit[@]}"
pedcue run footage.mp4 --set update.trial_frames=3 "${unit[@]}"
printf '%s\n' 'cues.warn_ttc_s = 4.0' 'vehicle.profile = "van"' > fleet.toml
train bundle --settings fleet.toml --key keys/signing.key --version 3 --out next
pedcue update next "${unit[@]}"

"$PYTHON" - <<'PYTHON'
from pathlib import Path

from pedcue.scene.aim import Aim
from pedcue.service.mounting_memory import MountingMemory
from pedcue.settings import Camera

camera = Camera(hfov_deg=66.0, height_m=1.3)
aim, memory = Aim(camera), MountingMemory(Path("state"), "picamera")
for _ in range(100):
    aim.pitch.see(0.05, 0.01, 0.1)
    aim.yaw.see(-0.1, 0.01, 0.1)
memory.exchange(camera, aim)
memory.close()
PYTHON

# No program reads the contact sheets, and the tests take the model files from git's history.
rm -r keys next people.mp4 fleet.toml state/*.lock labels/sheets
find . \( -name '*.crpf' -o -name '*.tflite' -o -name crossing.json -o -name priors.json \) -delete
