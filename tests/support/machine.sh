#!/bin/bash
# Builds a fresh Debian Bookworm for machine.py in FOLDER: kernel, initrd, and the disk fresh.img.
# The disk holds the PACKAGEs; the wheel and installer of this checkout and of each release; and all
# that those would download.
#
#     machine.sh FOLDER WHEEL PACKAGE...
#
# A root tree that FOLDER already has for the same packages is used again.
#
# Needs root, mmdebstrap, e2fsprogs, and pip in $PYTHON.
set -euo pipefail

FOLDER=$(realpath -m "${1:?Usage: machine.sh FOLDER WHEEL PACKAGE...}")
REPO=$(realpath "$(dirname "$0")/../..")
PIP=("${PYTHON:-python3}" -m pip --quiet --disable-pip-version-check)
declare -A RELEASED=([0.1.0]=7b43401 [0.2.0]=09c2aa7)
PACKAGES=(
    linux-image-amd64 systemd-sysv udev dbus kmod e2fsprogs overlayroot busybox
    python3-venv python3-numpy v4l-utils iproute2 can-utils qemu-guest-agent
)
ROOT=$FOLDER/root-$(md5sum <<< "${PACKAGES[*]}" | cut -c1-8)

put() {
    install -D -m644 /dev/stdin "$1"
}

if [[ ! -e $ROOT/vmlinuz ]]; then
    # In place before the kernel's package makes the initrd, which is then small and quick.
    etc=$FOLDER/etc
    put "$etc/initramfs-tools/conf.d/small" <<< 'MODULES=list'
    put "$etc/initramfs-tools/modules.d/disk" <<< $'virtio_pci\nvirtio_blk\next4'
    mmdebstrap --quiet --variant=apt --include="${PACKAGES[*]}" \
        --setup-hook="mkdir -p \$1/usr/share" \
        --setup-hook="copy-in $etc/initramfs-tools /usr/share" bookworm "$ROOT"
fi

put "$ROOT/etc/fstab" <<< '/dev/vda / ext4 defaults,noatime 0 0'
put "$ROOT/etc/apt/sources.list" < /dev/null
put "$ROOT/etc/pip.conf" <<< $'[global]\nno-index = true\nfind-links = /srv/wheels'
# The tests' commands go before the service, which keeps the one processor busy.
put "$ROOT/etc/systemd/system/qemu-guest-agent.service.d/tests.conf" <<< \
    $'[Service]\nNice=-15\nLogLevelMax=notice'
for unit in getty.target timers.target e2scrub_reap.service modprobe@drm.service; do
    ln -sf /dev/null "$ROOT/etc/systemd/system/$unit"
done
put "$ROOT/etc/modules-load.d/camera.conf" <<< vivid
put "$ROOT/etc/modprobe.d/camera.conf" <<< 'options vivid node_types=1 num_inputs=1 input_types=0'
# Left alone, vivid shows still bars under a running clock: a frozen camera.
put "$ROOT/etc/udev/rules.d/90-camera.rules" <<< \
    'ACTION=="add", SUBSYSTEM=="video4linux", RUN+="/usr/bin/v4l2-ctl -d %N -c horizontal_movement=6"'

rm -rf "$ROOT"/srv/{pedcue,packages}
install -D -t "$ROOT/srv/pedcue/dist" "$2"
install -D -t "$ROOT/srv/packages" "${@:3}"
cp -r "$REPO"/{deploy,firmware_config} "$ROOT/srv/pedcue"
for version in "${!RELEASED[@]}"; do
    if [[ ! -e $ROOT/srv/$version/dist ]] && git -C "$REPO" cat-file -e "${RELEASED[$version]}"; then
        git -C "$REPO" archive --prefix="$version/" "${RELEASED[$version]}" | tar -C "$ROOT/srv" -x
        "${PIP[@]}" wheel --no-deps --wheel-dir "$ROOT/srv/$version/dist" "$ROOT/srv/$version"
    fi
done
for wheel in "$ROOT"/srv/*/dist/*.whl; do
    "${PIP[@]}" download --dest "$ROOT/srv/wheels" --python-version 3.11 --only-binary=:all: \
        "$wheel" numpy==1.24.2
    rm "$ROOT"/srv/wheels/pedcue-* # or pip would take it for the next of that version
done

cp "$ROOT/vmlinuz" "$ROOT/initrd.img" "$FOLDER"
rm -f "$FOLDER/fresh.img"
mkfs.ext4 -q -E lazy_itable_init=0 -d "$ROOT" "$FOLDER/fresh.img" 3000M
