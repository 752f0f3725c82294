"""Units of earlier releases, upgraded by the installer and by the package, on a whole machine."""

import re

import pytest

from pedcue import __version__
from support.machine import APT, INSTALL, INSTALL_PACKAGE, SETTINGS, Machine, a_frame

pytestmark = pytest.mark.slow

MINE = f'{SETTINGS}[camera]\nprofile = "pi3"\nheight_m = 1.3\n[cues]\nblind_hold_s = 5'
LEFT_OVER = "mkdir -p /opt; find /etc /opt /usr /var/lib -name '*pedcue*' ! -path '/var/lib/dpkg/*'"


@pytest.fixture
def released(disks, signer, tmp_path):
    """Gives a running machine, on which that release's own installer has been run."""

    def install(version):
        if version not in machine.boot().run("ls /srv"):
            pytest.skip("needs git and the project's history")
        machine.write("/srv/signing.pub", signer.key_file.read_text())
        machine.write("/etc/pedcue/pedcue.toml", MINE)
        installer = INSTALL.replace("/srv/pedcue", f"/srv/{version}")
        machine.run(f"PIP_COMPILE=0 {installer} --key /srv/signing.pub")  # emulation is slow
        machine.run(
            f"systemctl stop pedcue; test -d /opt/pedcue/lib/*/*/pedcue-{version}.dist-info"
        )
        return machine

    with Machine(tmp_path, disks / "fresh.img") as machine:
        yield install


def test_the_installer_refuses_upgrades_and_uninstalls(released):
    machine = released("0.1.0")
    machine.run("cp -L /etc/os-release /tmp")
    machine.write("/etc/os-release", "VERSION_CODENAME=bullseye\n")
    assert re.fullmatch(".*'bullseye'; .* is needed", machine.run(INSTALL, check=False))
    machine.run("cp /tmp/os-release /etc")
    assert "not a public key" in machine.run(f"{INSTALL} --key /etc/passwd", check=False)

    assert "pedcue is running" in machine.run(INSTALL)
    machine.next_summary(a_frame())
    machine.run("systemctl stop pedcue")
    assert __version__ in machine.run("pedcue --version")
    machine.set_camera("osd_text_mode", 2)  # no clock, so the picture is colour bars alone
    findings = machine.run("pedcue doctor", check=False)
    # This processor has no AVX2, and a camera that shows no road must never pass.
    assert re.findall(r"^FAIL +(\w+)", findings, re.MULTILINE) == ["kernel", "camera"], findings
    assert "/dev/video0: the road cannot be seen" in findings and "keys: 1" in findings
    passed = set(re.findall(r"^ok +(\w+)", findings, re.MULTILINE))
    assert passed >= {"numpy", "litert", "models", "calibration", "coverage", "port", "updates"}
    machine.run("pedcue record /tmp/drive.mp4 --seconds 2; test -s /tmp/drive.mp4")

    machine.run(f"{INSTALL} --uninstall")
    assert machine.run("cat /etc/pedcue/pedcue.toml") == MINE.strip()
    assert (machine.show("LoadState"), machine.show("ActiveState")) == ("not-found", "inactive")
    machine.run(f"{INSTALL} --uninstall --purge && ! id pedcue")
    assert not machine.run(LEFT_OVER)


def test_apt_takes_over_from_the_installer_goes_back_a_version_and_purges(released):
    machine = released("0.2.0")
    assert "pedcue is running" in machine.run(INSTALL_PACKAGE)
    machine.next_summary(a_frame())
    machine.set_camera("horizontal_movement", 3)  # leaves the one processor to the commands
    assert machine.show("FragmentPath").endswith("/lib/systemd/system/pedcue.service")
    assert machine.run("systemctl is-enabled pedcue; ls /opt /opt/pedcue/bin").split() == [
        *("enabled", "/opt:", "pedcue", "/opt/pedcue/bin:", "pedcue", "python")
    ]
    assert machine.run("cat /etc/pedcue/pedcue.toml") == MINE.strip()
    assert "came as a package" in machine.run(INSTALL, check=False)
    machine.run(
        "systemd-analyze verify --man=no --recursive-errors=no /usr/lib/systemd/system/pedcue*"
    )

    # It has no key, so it opens no page by itself.
    machine.run("systemctl start pedcue-setup")
    assert machine.show("ActiveState", "pedcue-setup") == "inactive"
    key = re.search(r"/#(\w+)", machine.run("pedcue setup"))[1]
    machine.wait_for(lambda: ":8080" in machine.run("ss -ltn"), "the page")
    machine.run("ip link set lo up")
    asking = "busybox wget -qO- --header 'Authorization: Bearer {}' 127.0.0.1:8080/api/state"
    assert '"is_live":true' in machine.run(asking.format(key))
    assert "401" in machine.run(asking.format("wrong"), check=False)

    machine.run("systemctl stop pedcue; echo '[camera.x]' >> /etc/pedcue/pedcue.toml")
    said = machine.run(f"{APT} --allow-downgrades install /srv/packages/earlier.deb")
    assert "mend /etc/pedcue/pedcue.toml" in said
    assert (
        machine.run("dpkg-query -Wf '${Version} ${db:Status-Status}' pedcue") == "0.1.9 installed"
    )
    machine.write("/etc/pedcue/pedcue.toml", MINE)
    machine.run("systemctl start pedcue")

    machine.run(f"{APT} remove pedcue")
    assert machine.run("cat /etc/pedcue/pedcue.toml") == MINE.strip()
    assert (machine.show("LoadState"), machine.show("ActiveState")) == ("not-found", "inactive")
    machine.run(f"{APT} purge pedcue && ! id pedcue")
    assert not machine.run(LEFT_OVER)
