"""The fitting page's Wi-Fi network. pedcue-wifi.service runs this with `open`, and `close`.

NetworkManager makes the access point, and dnsmasq hands out addresses. Nothing is forwarded to any
other network, and nothing is written outside /run.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from pedcue.errors import PedcueError
from pedcue.settings.layers import SYSTEM_SETTINGS, load_settings
from pedcue.setup.access import WIFI_HOST, WifiNetwork, read_key

WHILE_OPEN = Path("/run/pedcue-wifi")
"""systemd keeps this folder for as long as the network is open."""

_NAME = "pedcue-setup"
_PROFILE = Path(f"/run/NetworkManager/system-connections/{_NAME}.nmconnection")
_RADIO_WAS_OFF = WHILE_OPEN / "radio-was-off"
_RADIO_WAIT_S = 60
# Channel 6 is allowed in every country. A Pi's Wi-Fi chip cannot do protected management frames.
_PROFILE_TEXT = """\
[connection]
id={name}
type=wifi
autoconnect=false
[wifi]
mode=ap
band=bg
channel=6
ssid={ssid}
[wifi-security]
key-mgmt=wpa-psk
proto=rsn
pairwise=ccmp
group=ccmp
pmf=1
wps-method=1
psk={password}
[ipv4]
method=manual
address1={host}/24
[ipv6]
method=disabled
"""


def open_network() -> None:
    network = WifiNetwork.of(read_key(), load_settings([SYSTEM_SETTINGS]).vehicle.name)
    if _nmcli("radio", "wifi") == "disabled":  # it is, until the Wi-Fi country is set
        _RADIO_WAS_OFF.touch()
        _nmcli("radio", "wifi", "on")
    device = _wait_for_device()
    _PROFILE.parent.mkdir(exist_ok=True)
    _PROFILE.touch(0o600)
    _PROFILE.write_text(_PROFILE_TEXT.format(name=_NAME, host=WIFI_HOST, **network._asdict()))
    _nmcli("connection", "load", str(_PROFILE))
    _nmcli("connection", "up", _NAME, "ifname", device)
    subnet = WIFI_HOST.rpartition(".")[0]
    options = (
        "--keep-in-foreground --conf-file=/dev/null --pid-file --leasefile-ro --port=0 "
        f"--bind-interfaces --interface={device} --dhcp-range={subnet}.10,{subnet}.50,1h"
    )
    os.execv("/usr/sbin/dnsmasq", ["dnsmasq", *options.split()])


def close_network() -> None:
    """Afterwards, NetworkManager rejoins any network that was set in Raspberry Pi Imager."""
    with contextlib.suppress(PedcueError):  # it never came up
        _nmcli("connection", "delete", _NAME)
    _PROFILE.unlink(missing_ok=True)
    if _RADIO_WAS_OFF.exists():
        _nmcli("radio", "wifi", "off")


def _wait_for_device() -> str:
    for _ in range(_RADIO_WAIT_S):
        for line in _nmcli("--get-values", "TYPE,STATE,DEVICE", "device").splitlines():
            kind, state, device = line.split(":", 2)
            if kind == "wifi" and state not in ("unavailable", "unmanaged"):
                return device
        time.sleep(1)
    raise PedcueError("this computer has no Wi-Fi; reach the page over a network cable")


def _nmcli(*arguments: str) -> str:
    result = subprocess.run(
        ["/usr/bin/nmcli", *arguments], capture_output=True, text=True, env={"LC_ALL": "C"}
    )
    if result.returncode:
        raise PedcueError(f"nmcli {' '.join(arguments)}: {result.stderr.strip()}")
    return result.stdout.strip()


if __name__ == "__main__":
    try:
        {"open": open_network, "close": close_network}[sys.argv[1]]()
    except PedcueError as error:
        sys.exit(str(error))
