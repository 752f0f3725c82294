#!/bin/bash
# Builds in FOLDER the root tree of an x86 Debian that starts as Raspberry Pi OS Lite does, and an
# archive of the packages that this lacks. A tree that FOLDER already has is used again.
#
#     pi_card.sh FOLDER RELEASE
#
# Needs root, mmdebstrap, dpkg-dev, and pip in $PYTHON.
set -euo pipefail

FOLDER=$(realpath -m "${1:?Usage: pi_card.sh FOLDER RELEASE}")
RELEASE=$2
ROOT=$FOLDER/root
ARCHIVE=$FOLDER/archive
FAKES=$(realpath "$(dirname "$0")/fakes")
PACKAGES=(
    linux-image-amd64 systemd-sysv udev dbus kmod zstd e2fsprogs dosfstools fdisk parted sudo
    network-manager dnsmasq-base wpasupplicant iw iproute2 can-utils python3 qemu-guest-agent
)
[[ $RELEASE == bookworm ]] || PACKAGES+=(cloud-init)

put() {
    install -D -m"${2:-644}" /dev/stdin "$1"
}

stand_ins() {
    local tools=$1/usr/share/initramfs-tools
    put "$tools/conf.d/small" <<< 'MODULES=list'
    put "$tools/modules.d/disk" <<< $'virtio_pci\nvirtio_blk\next4'
    # The Pi's LED is the second serial port.
    put "$tools/scripts/init-bottom/led" 755 <<'SCRIPT'
#!/bin/sh
[ "$1" != prereqs ] || exit 0
mount -t tmpfs leds /sys/class/leds && mkdir /sys/class/leds/ACT
ln -s /dev/ttyS1 /sys/class/leds/ACT/brightness
SCRIPT
    put "$1/etc/initramfs/post-update.d/z50-firmware" 755 <<'SCRIPT'
#!/bin/sh
mkdir -p /boot/firmware && cp "$2" /boot/firmware/initramfs8
SCRIPT
}

if [[ ! -e $ROOT/vmlinuz ]]; then
    stand_ins "$FOLDER/stand-ins"
    mkdir -p "$ARCHIVE"
    # shellcheck disable=SC2016
    mmdebstrap --quiet --variant=apt --include="${PACKAGES[*]}" \
        --essential-hook="cp -r $FOLDER/stand-ins/usr/share \$1/usr; cp -r $FOLDER/stand-ins/etc \$1" \
        --customize-hook='rm -f "$1"/var/cache/apt/archives/*.deb' \
        --customize-hook='APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install -qqy --download-only overlayroot python3-numpy busybox' \
        --customize-hook="cp \$1/var/cache/apt/archives/*.deb $ARCHIVE" "$RELEASE" "$ROOT"
    cp "$ROOT/vmlinuz" "$ROOT/initrd.img" "$FOLDER"
    mv "$ROOT/boot/firmware/initramfs8" "$FOLDER"
    # Thousands of drivers that nothing here loads.
    rm -r "$ROOT"/lib/modules/*/kernel/{sound,drivers/{gpu,media,infiniband,scsi,net/ethernet}}
    depmod -b "$ROOT" "$(basename "$ROOT"/lib/modules/*)"
fi

put "$ROOT/etc/fstab" <<'TEXT'
PARTUUID=0badcafe-01  /boot/firmware  vfat  defaults          0  2
PARTUUID=0badcafe-02  /               ext4  defaults,noatime  0  1
TEXT
put "$ROOT/etc/machine-id" <<< uninitialized
put "$ROOT/etc/apt/sources.list" <<< 'deb [trusted=yes] http://10.0.2.100/ ./'
put "$ROOT/etc/apt/apt.conf.d/99once" <<< 'Acquire::Retries 0;'
# Emulation would take a minute to compile NumPy's own tests.
put "$ROOT/usr/share/python3/bcep/tests" <<< 're|3.0-|/usr/lib/python3/dist-packages|.*/tests/'
put "$ROOT/var/lib/NetworkManager/NetworkManager.state" <<< $'[main]\nWirelessEnabled=false'
put "$ROOT/etc/cloud/cloud.cfg.d/99-pi.cfg" <<'TEXT'
datasource_list: [NoCloud]
datasource: {NoCloud: {seedfrom: "file:///boot/firmware/"}}
network: {config: disabled}
growpart: {mode: "off"}
ssh_genkeytypes: []
TEXT
put "$ROOT/etc/modules-load.d/wifi.conf" <<< mac80211_hwsim
# The second radio is the phone's.
put "$ROOT/etc/NetworkManager/conf.d/phone.conf" <<< $'[keyfile]\nunmanaged-devices=interface-name:wlan1'
put "$ROOT/etc/systemd/system/qemu-guest-agent.service.d/tests.conf" <<< \
    $'[Service]\nCPUWeight=10000\nLogLevelMax=notice'
# NumPy crashes on qemu 7.2's emulation of AVX2.
put "$ROOT/etc/systemd/system.conf.d/numpy.conf" <<< \
    $'[Manager]\nDefaultEnvironment=NPY_DISABLE_CPU_FEATURES=AVX2'
for unit in getty.target timers.target e2scrub_reap.service modprobe@drm.service \
    NetworkManager-wait-online.service systemd-{firstboot,networkd,networkd-wait-online}.service; do
    ln -sf /dev/null "$ROOT/etc/systemd/system/$unit"
done

# The real picamera2 over the fake sensor, and mock pins. Both are steered from /run/fakes.
package=$FOLDER/python3-picamera2
rm -rf "$package"
"${PYTHON:-python3}" -m pip --quiet --disable-pip-version-check install --no-deps --no-compile \
    --target "$package/usr/lib/python3/dist-packages" picamera2==0.3.38 videodev2
cp -r "$FAKES/libcamera" "$package/usr/lib/python3/dist-packages"
install -D -t "$package/usr/lib/mock-pins" "$FAKES/pins/sitecustomize.py"
put "$package/usr/lib/tmpfiles.d/fakes.conf" <<'TEXT'
d /run/fakes 0777
f /run/fakes/board 0666 - - - pi4
f /run/fakes/module 0666 - - - imx708
f /run/fakes/condition 0666 - - - stalled
f /run/fakes/dma_heap 0666
f /run/fakes/changes 0666
C /run/fakes/scene.npy - - - - /srv/scenes/0.npy
TEXT
put "$package/usr/lib/systemd/system/pedcue.service.d/fakes.conf" <<'TEXT'
[Unit]
ConditionKernelCommandLine=overlayroot=tmpfs
[Service]
Environment=FAKE_CAMERA=/run/fakes MOCK_PINS=/run/fakes PYTHONPATH=/usr/lib/mock-pins
Environment=GPIOZERO_PIN_FACTORY=mock GPIOZERO_MOCK_PIN_CLASS=mockpwmpin
ReadWritePaths=/run/fakes
TEXT
put "$package/DEBIAN/control" <<'TEXT'
Package: python3-picamera2
Version: 0.3.38
Architecture: all
Maintainer: pedcue
Depends: python3-numpy, busybox
Description: picamera2 over a fake sensor
TEXT
dpkg-deb --build "$package" "$ARCHIVE" > /dev/null
cd "$ARCHIVE"
dpkg-scanpackages . > Packages 2> /dev/null
