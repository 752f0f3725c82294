#!/bin/bash
# The first half of the first start. It runs in place of init, before Raspberry Pi OS has grown its
# root over the whole card, and leaves that system's own first start still to come.
CARD=$(dirname "$0")
# shellcheck source=edge/pedcue/card/boot/common.sh
source "$CARD/common.sh"

SECTORS_A_MB=2048
ROOT_GROWTH_MB=3072
LEAST_STATE_MB=512
UNFORMATTED=/var/lib/pedcue-card.unformatted
HOOK='cmdline=pedcue/cmdline.txt'
# This is as long as HOOK, so replacing one with the other moves nothing else in config.txt.
NO_HOOK='# The card is prepared.   '

check_files() {
    local release architecture
    (cd "$CARD" && sha256sum --quiet --check SHA256SUMS) ||
        give_up "A file in the folder pedcue is missing or damaged. Copy the files again, and eject the card before you pull it."
    release=$(cut -d. -f1 /etc/debian_version) architecture=$(dpkg --print-architecture)
    packages=("$CARD"/packages/pedcue_*+deb"${release}_$architecture".deb)
    ((${#packages[@]})) ||
        give_up "The card has no package of pedcue for Debian $release on $architecture. Write the 64-bit Raspberry Pi OS Lite that 'pedcue card' named."
}

make_state_partition() {
    local root disk state start size end
    root=$(findmnt -no SOURCE /)
    disk=/dev/$(lsblk -no PKNAME "$root") state=${root%2}3
    if [[ ! -b $state ]]; then
        start=$(< "/sys/class/block/${root##*/}/start") size=$(blockdev --getsz "$root")
        end=$(((start + size) / 8192 * 8192 + ROOT_GROWTH_MB * SECTORS_A_MB))
        if (($(blockdev --getsz "$disk") - end < LEAST_STATE_MB * SECTORS_A_MB)); then
            remove_hook
            give_up "There is no room for pedcue's partition. Use a card of 16 GB or more, and copy pedcue's files before its first start."
        fi
        # A reused card may still hold an old file system with our label there, so note that this
        # partition must be formatted.
        touch "$UNFORMATTED"
        sync
        {
            sfdisk --dump "$disk" | sed -E "\|^$root |s|size= *[0-9]+|size=$((end - start))|"
            echo "start=$end, type=83"
        } | sfdisk --quiet --no-reread --no-tell-kernel --wipe-partitions never "$disk"
        partx --update "$disk"
    fi
    resize2fs "$root"
    if [[ -e $UNFORMATTED ]]; then
        mkfs.ext4 -qF -L pedcue "$state"
        rm "$UNFORMATTED"
    fi
    [[ $(blkid -p -o value -s LABEL "$state") == pedcue ]] ||
        give_up "The card's third partition is not pedcue's, and is left alone. Write the card again."
}

stage_files() {
    rm -rf "$STAGED"
    install -d -m700 "$STAGED"
    cp -r "$CARD"/* "$STAGED"
    rm "$STAGED"/packages/pedcue_*.deb
    cp "${packages[@]}" "$STAGED/packages"
    install -m644 -t "$UNITS" "$CARD"/*.service
    systemctl --root=/ --quiet enable pedcue-first-start.service pedcue-first-start-guard.service
    sync
}

remove_hook() {
    mount -o remount,rw "$BOOT"
    edit_in_place "$BOOT/config.txt" "s|^$HOOK|$NO_HOOK|"
}

begin_step 1 "preparing the card"
check_files
mount -o remount,rw /
make_state_partition
stage_files
mount -o remount,rw "$BOOT"
# Trixie would try to grow the root over the new partition. Bookworm's try is refused by parted.
edit_in_place "$BOOT/cmdline.txt" "s/ resize( |$)/\1/; s/$OVERLAY//"
remove_hook
mount -o remount,ro "$BOOT"
mount -o remount,ro / || true
sync
reboot -f
