#!/bin/bash
# What both halves of the first start share. The power may go at any line, so every step can be
# done again, and a half is marked as done only once its work is synced to the card.
# shellcheck disable=SC2034
set -Eeuo pipefail
shopt -s nullglob
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
umask 022

BOOT=/boot/firmware
# The card's files once they are on the root file system, where only root can read them.
STAGED=/var/lib/pedcue-card
UNITS=/etc/systemd/system
LED=/sys/class/leds/ACT
OVERLAY='overlayroot=tmpfs '

# blink COUNT [ON [PAUSE]] flashes the LED COUNT times for ON seconds, pauses, and repeats that.
blink() {
    local count=$1 on_s=${2:-0.2} pause_s=${3:-1.2} flash
    [[ -z ${blinker:-} ]] || kill "$blinker"
    [[ -e $LED ]] || return 0
    echo none > "$LED/trigger"
    # Waiting on a silent pipe starts no process, where sleep would start one for each flash.
    sleep infinity | while true; do
        for ((flash = 0; flash < 2 * count; flash++)); do
            echo $((1 - flash % 2)) > "$LED/brightness" || true
            read -rt "$on_s" || true
        done
        read -rt "$pause_s" || true
    done &
    blinker=$!
}

begin_step() {
    echo "pedcue: step $1 of 4: $2"
    blink "$1"
}

# A unit has no screen, so the cause goes where any desktop can read it.
leave_note() {
    echo "pedcue: $*"
    mount -o remount,rw "$BOOT" || return 0
    printf '%s\n' "$*" | sed 's/$/\r/' > "$BOOT/pedcue-trouble.txt"
    sync
}

give_up() {
    trap - ERR
    leave_note "$*"
    blink 1 0.06 0
    sleep infinity
}
trap '((BASH_SUBSHELL)) || give_up "The first start failed at: $BASH_COMMAND"' ERR

# Applies a sed script to a small file on FAT, where a rename is not safe in a power cut. The file
# keeps its place and never shrinks, so a change within one sector is written whole or not at all.
edit_in_place() {
    local file=$1 text size
    text=$(sed -E "$2" "$file")
    [[ $text != "$(< "$file")" ]] || return 0
    size=$(stat -c %s "$file")
    ((size > ${#text})) || printf '%*s' $((${#text} + 1 - size)) '' >> "$file"
    sync "$file"
    printf '%-*s\n' $((size - 1)) "$text" | dd of="$file" bs=64K conv=notrunc,fsync status=none
}
