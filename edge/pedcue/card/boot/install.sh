#!/bin/bash
# The second half of the first start, which systemd runs once Raspberry Pi OS has done its own.
# shellcheck source=edge/pedcue/card/boot/common.sh
source "$(dirname "$0")/common.sh"

export DEBIAN_FRONTEND=noninteractive
APT=(apt-get -qy -o DPkg::Lock::Timeout=900 --no-install-recommends --allow-downgrades)
# If Imager set no user, the system asks for one at its console and never finishes starting.
SYSTEM_PATIENCE_S=300
RETRY_S=15

mark_done() {
    sync
    touch "$STAGED/$1"
    sync
}

restart() {
    sync
    systemctl reboot
    exit
}

wait_for_system() {
    timeout "$SYSTEM_PATIENCE_S" systemctl is-system-running --wait > /dev/null || true
    while systemctl is-active cloud-{config,final}.service | grep -qx activating; do sleep 1; done
    sync
    # What Imager set is now in /etc. cloud-init must not run again, since its files are wiped next.
    [[ ! -d /etc/cloud ]] || touch /etc/cloud/cloud-init.disabled
    sync
}

wipe_secrets() {
    local secrets=("$BOOT"/{pedcue,user-data,network-config,rpi-preseed.toml} "$BOOT"/FSCK*.REC) each
    for each in "${secrets[@]}"; do
        [[ ! -e $each ]] || find "$each" -type f ! -name '*.deb' -exec shred -zn0 {} +
    done
    rm -rf "${secrets[@]}"
    # Imager's own script was deleted with its passwords still in the free space.
    dd if=/dev/zero of="$BOOT/zeros" bs=1M status=none 2> /dev/null || true
    sync
    rm "$BOOT/zeros"
    mark_done wiped
}

# Notes, once, the packages that the system lacks. Only those are fetched and installed again after
# a power cut, so a system that has them all needs no internet.
list_missing() {
    local name
    while read -r name; do
        dpkg-query -Wf '${Status}' "$name" 2> /dev/null | grep -q ' installed' || echo "$name"
    done < "$STAGED/packages.txt" > "$STAGED/missing.txt"
    mark_done listed
}

install_packages() {
    local install said
    [[ -e $STAGED/listed ]] || list_missing
    mapfile -t install < "$STAGED/missing.txt"
    # What a package's scripts wrote just before a power cut may be lost, whatever dpkg says.
    install=("${APT[@]}" install --fix-broken --reinstall "${install[@]}" "$STAGED"/packages/*.deb)
    dpkg --configure -a || true
    until said=$("${install[@]}" --download-only 2>&1); do
        if [[ ${tried:-} ]]; then
            [[ -e $BOOT/pedcue-trouble.txt ]] ||
                leave_note "Waiting for the internet. Plug in a network cable. apt says:"$'\n'"$said"
            blink 1 2 0
            sleep "$RETRY_S"
        else
            # A power cut can leave one of apt's lists empty, and apt would never fetch it again.
            rm -rf /var/lib/apt/lists/*
        fi
        tried=yes
        "${APT[@]}" update || true
    done
    blink 3
    # Installing overlayroot rewrites the initramfs on FAT, which a power cut could damage. So the
    # Pi starts without one until the installation is done.
    edit_in_place "$BOOT/config.txt" 's/^auto_initramfs=1/auto_initramfs=0/'
    "${install[@]}"
    mark_done installed
    "${APT[@]}" clean
}

set_up_unit() {
    local file
    systemctl stop pedcue.service
    install -m644 -t "$UNITS" /usr/share/pedcue/var-lib-pedcue.mount
    systemctl daemon-reload
    systemctl enable --quiet --now var-lib-pedcue.mount
    chown pedcue: /var/lib/pedcue
    # If the settings have changed, an earlier fitting no longer counts.
    cmp -s {"$STAGED/etc",/etc/pedcue}/pedcue.toml || rm -f /var/lib/pedcue/fitting/passed
    sync
    for file in "$STAGED"/etc/*; do
        install --compare --backup=numbered -m644 -t /etc/pedcue "$file"
    done
    install -m640 -g pedcue -t /etc/pedcue "$STAGED"/secrets/*
}

set_up_board() {
    local fragment
    for fragment in /usr/share/pedcue/config-*.txt; do
        grep -qxF "$(head -1 "$fragment")" "$BOOT/config.txt" || cat "$fragment" >> "$BOOT/config.txt"
    done
    # The pins cannot carry both a login and the vehicle's data.
    ! grep -Eq '/dev/(ttyAMA0|serial0)' /etc/pedcue/pedcue.toml ||
        edit_in_place "$BOOT/cmdline.txt" 's/console=serial0,[0-9]+ //'
    # Under the overlay, a swap file would itself be in memory.
    install -Dm644 /dev/stdin /etc/rpi/swap.conf.d/80-pedcue.conf <<< $'[Main]\nMechanism=zram'
    systemctl disable --quiet dphys-swapfile.service 2> /dev/null || true
}

# It makes the same changes as raspi-config, so that raspi-config can undo them.
make_read_only() {
    sed -E "\|$BOOT|s|defaults(,ro)?|defaults,ro|" /etc/fstab > /etc/fstab.new
    sync
    mv /etc/fstab.new /etc/fstab
    rm -f "$BOOT/pedcue-trouble.txt"
    sync
    edit_in_place "$BOOT/config.txt" 's/^auto_initramfs=0/auto_initramfs=1/'
    edit_in_place "$BOOT/cmdline.txt" "1s/^($OVERLAY)?/$OVERLAY/"
}

mount -o remount,rw "$BOOT"
if [[ $(findmnt -no FSTYPE /) == overlay ]]; then
    # The power went after the overlay was switched on, but before this script removed itself. That
    # cannot be done under the overlay, so switch it off and start again.
    edit_in_place "$BOOT/cmdline.txt" "s/$OVERLAY//"
    restart
fi
begin_step 2 "waiting for the system's own first start"
wait_for_system
[[ -e $STAGED/wiped ]] || wipe_secrets
begin_step 3 "installing"
[[ -e $STAGED/installed ]] || install_packages
begin_step 4 "finishing"
set_up_unit
set_up_board
make_read_only
rm "$UNITS"/*.wants/pedcue-first-start*.service
sync
rm -r "$UNITS"/pedcue-first-start*.service "$STAGED"
echo "pedcue: the first start is done"
restart
