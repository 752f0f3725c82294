#!/bin/bash
# Builds a fresh Debian Bookworm for machine.py in FOLDER: kernel, initrd, and the disk fresh.img.
# The disk holds the wheel and installer of this checkout and of the last release, and all that
# they would download.
# A root tree that FOLDER already has for the same packages is used again.
#
# Needs root, mmdebstrap, e2fsprogs, and pip in $PYTHON.
set -euo pipefail

FOLDER=$(realpath -m "${1:?Usage: machine.sh FOLDER}")
REPO=$(realpath "$(dirname "$0")/../..")
PIP=("${PYTHON:-python3}" -m pip --quiet --disable-pip-version-check)
RELEASED=7b43401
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

rm -rf "$ROOT/srv/pedcue"
mkdir -p "$ROOT/srv/pedcue"
tar -C "$REPO" -c --exclude='*.so' --exclude='*.egg-info' --exclude=__pycache__ \
    pyproject.toml setup.py MANIFEST.in README.md LICENSE edge trainer deploy firmware_config |
    tar -C "$ROOT/srv/pedcue" -x
"${PIP[@]}" wheel --no-deps --wheel-dir "$ROOT/srv/pedcue/dist" "$ROOT/srv/pedcue"
rm -rf "$ROOT/srv/released"
if git -C "$REPO" cat-file -e "$RELEASED"; then
    git -C "$REPO" archive --prefix=released/ "$RELEASED" | tar -C "$ROOT/srv" -x
    "${PIP[@]}" wheel --no-deps --wheel-dir "$ROOT/srv/released/dist" "$ROOT/srv/released"
fi
"${PIP[@]}" download --dest "$ROOT/srv/wheels" --python-version 3.11 --only-binary=:all: \
    "$ROOT"/srv/pedcue/dist/*.whl numpy==1.24.2

cp "$ROOT/vmlinuz" "$ROOT/initrd.img" "$FOLDER"
rm -f "$FOLDER/fresh.img"
mkfs.ext4 -q -E lazy_itable_init=0 -d "$ROOT" "$FOLDER/fresh.img" 2500M
