#!/bin/bash
# Installs pedcue from this checkout, with no package. Safe to run again.
set -euo pipefail

usage() {
    cat <<'TEXT'
Usage: sudo deploy/install.sh [--usb-camera] [--key signing.pub] [--wheel FILE]
       sudo deploy/install.sh --uninstall [--purge]

  --usb-camera  Use /dev/video0, and leave out picamera2. Works on plain Debian too.
  --key FILE    Accept updates signed for this public key.
  --wheel FILE  Install this wheel, and compile nothing.
  --uninstall   Remove the program. Settings, keys and updated models stay.
  --purge       Remove those as well.
TEXT
}

SOURCE=$(realpath "$(dirname "$(readlink -f "$0")")/..")
NEEDED_MB=700
# shellcheck source=deploy/system.sh
source "$SOURCE/deploy/system.sh"

check_system() {
    local release architecture
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release | tr -d '"')
    [[ $release == bookworm || $release == trixie ]] ||
        refuse "this system is '${release:-unknown}'; Raspberry Pi OS Bookworm or Trixie is needed"
    architecture=$(dpkg --print-architecture)
    [[ $architecture == arm64 || $architecture == amd64 ]] ||
        refuse "this system is $architecture; the 64-bit Raspberry Pi OS is needed"
    [[ $architecture == arm64 || $usb_camera ]] ||
        refuse "this is no Raspberry Pi, so it has no picamera2; try --usb-camera"
    check_root_lasts
    (($(df --output=avail -m / | tail -1) >= NEEDED_MB)) ||
        refuse "$NEEDED_MB MB must be free on the root file system"
    [[ -z $wheel || -f $wheel ]] || refuse "$wheel: no such file"
    [[ -z $key ]] || grep -qs 'BEGIN PUBLIC KEY' "$key" ||
        refuse "$key: not a public key; give signing.pub from 'pedcue-train keygen'"
}

install_packages() {
    local packages=(python3-venv python3-numpy udev iproute2)
    [[ $usb_camera ]] || packages+=(python3-picamera2)
    [[ $wheel ]] || packages+=(python3-dev gcc libc6-dev)
    apt-get update -q
    # gpiozero's driver for the pins, which only Raspberry Pi's own archive has.
    ! apt-cache show python3-lgpio &> /dev/null || packages+=(python3-lgpio)
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${packages[@]}"
}

install_program() {
    # Only the system's packages have libcamera, and picamera2 works only with the system's NumPy.
    python3 -m venv --system-site-packages "$VENV"
    local numpy pip=("$VENV/bin/pip" --disable-pip-version-check --no-cache-dir)
    numpy=$(python3 -c 'import numpy; print(numpy.__version__)')
    if [[ -z $wheel ]]; then
        # Built from a copy, so that root leaves nothing in the checkout.
        build=$(mktemp -d)
        trap 'rm -rf "$build"' EXIT
        tar -C "$SOURCE" -c --exclude='*.so' --exclude='*.egg-info' \
            pyproject.toml setup.py MANIFEST.in README.md LICENSE edge trainer |
            tar -C "$build" -x --no-same-owner
        "${pip[@]}" wheel --no-deps --wheel-dir "$build/wheel" "$build"
        wheel=$(echo "$build"/wheel/*.whl)
    fi
    "${pip[@]}" install "$wheel" "numpy==$numpy"
    "${pip[@]}" install --force-reinstall --no-deps "$wheel" # even if its version is unchanged
    place_files "$SOURCE" ''
    remove_files_of_0_2
}

install_settings() {
    [[ ! -e $SETTINGS ]] || usb_camera=''
    add_user_and_settings
    [[ -z $usb_camera ]] || sed -i 's|^#source = .*|source = "/dev/video0"|' "$SETTINGS"
    [[ -z $key || $key -ef /etc/pedcue/signing.pub ]] || install -m644 "$key" /etc/pedcue/signing.pub
}

remove() {
    stop_service
    rm -rf /usr/lib/{systemd/system/,udev/rules.d/99-,modules-load.d/}pedcue* "$SHARE" /usr/bin/pedcue
    remove_files_of_0_2
    remove_venv
    if [[ $purge ]]; then
        purge
        echo "pedcue is removed, with its settings and models."
    else
        echo "pedcue is removed. /etc/pedcue and /var/lib/pedcue are kept; --purge removes them."
    fi
}

usb_camera='' key='' wheel='' uninstall='' purge=''
while (($#)); do
    case $1 in
        --usb-camera) usb_camera=yes ;;
        --key) key=${2:?--key needs a file} && shift ;;
        --wheel) wheel=${2:?--wheel needs a file} && shift ;;
        --uninstall) uninstall=yes ;;
        --purge) purge=yes ;;
        -h | --help) usage && exit ;;
        *) usage >&2 && refuse "unknown option $1" ;;
    esac
    shift
done

[[ -z $purge || $uninstall ]] || refuse "--purge goes with --uninstall"
((EUID == 0)) || refuse "run this with sudo"
runs_systemd || refuse "this system does not run systemd"
! dpkg-query --search "$VENV" &> /dev/null ||
    refuse "pedcue came as a package; use apt to upgrade it, or first: sudo apt remove pedcue"
if [[ $uninstall ]]; then
    remove
else
    check_system
    install_packages
    install_program
    install_settings
    start_service
fi
