#!/bin/bash
# Builds a Debian Bookworm for machine.py in FOLDER: its kernel, its initrd and two disks.
# fresh.img holds the PACKAGEs; the wheel and installer of this checkout and of each release; and all
# that those would download. installed.img has the first PACKAGE installed, and FOLDER/etc-pedcue.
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
    rm -r "$ROOT"/lib/modules/*/kernel/{sound,drivers/{gpu,infiniband,net/{ethernet,wireless}}}
    depmod -b "$ROOT" "$(basename "$ROOT"/lib/modules/*)"
fi

put "$ROOT/etc/fstab" <<< '/dev/vda / ext4 defaults,noatime 0 0'
put "$ROOT/etc/apt/sources.list" < /dev/null
put "$ROOT/etc/pip.conf" <<< $'[global]\nno-index = true\nfind-links = /srv/wheels'
# The tests' commands go before the service, which keeps the one processor busy.
put "$ROOT/etc/systemd/system/qemu-guest-agent.service.d/tests.conf" <<< \
    $'[Service]\nNice=-15\nLogLevelMax=notice'
for unit in getty.target timers.target {e2scrub_reap,modprobe@,systemd-logind,systemd-binfmt}.service \
    {dev-hugepages,dev-mqueue,sys-kernel-{debug,tracing,config},sys-fs-fuse-connections}.mount; do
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

# qemu would take seconds to unpack the kernel at each boot. Its own header says where it begins.
sectors=$(od -An -tu1 -j497 -N1 "$ROOT/vmlinuz")
offset=$(od -An -tu4 -j584 -N4 "$ROOT/vmlinuz")
xz --decompress --single-stream > "$FOLDER/vmlinux" \
    < <(tail -c +$(((sectors + 1) * 512 + offset + 1)) "$ROOT/vmlinuz")
cp "$ROOT/initrd.img" "$FOLDER"
rm -rf "$FOLDER"/{fresh.img,installed.img,installed}
mkfs.ext4 -q -E lazy_itable_init=0 -d "$ROOT" "$FOLDER/fresh.img" 3000M

cp -a "$ROOT" "$FOLDER/installed"
chroot "$FOLDER/installed" dpkg --install "/srv/packages/$(basename "$3")" > /dev/null
cp "$FOLDER"/etc-pedcue/* "$FOLDER/installed/etc/pedcue"
mkfs.ext4 -q -E lazy_itable_init=0 -d "$FOLDER/installed" "$FOLDER/installed.img" 3000M
rm -r "$FOLDER/installed"
