"""The files in deploy/, as far as they can be judged without test_machine.py's machine."""

import re
import shutil
import subprocess

import pytest

from support.rig import REPO

DEPLOY = REPO / "deploy"
UNITS = sorted(path.name for path in DEPLOY.glob("*.service") if path.stem != "pedcue-wifi")


def tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    return subprocess.run([name, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_is_hardened(unit):
    report = tool("systemd-analyze", "security", "--offline=true", DEPLOY / unit).stdout
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1]) <= 3.0


def test_the_scripts_pass_shellcheck():
    scripts = [*DEPLOY.glob("*.sh"), *REPO.glob("tests/*/*.sh"), *REPO.glob("edge/**/*.sh")]
    result = tool("shellcheck", f"--source-path={REPO}", "--external-sources", *scripts)
    assert result.returncode == 0, result.stdout


def test_the_example_broker_settings_work(broker):
    settings = (DEPLOY / "mosquitto.conf").read_text()
    assert broker.start(settings.replace("1883", str(broker.port)), listener=False).subscribe()
