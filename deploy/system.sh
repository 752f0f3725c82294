#!/bin/bash
# What installing pedcue does to a system. install.sh reads this file, and each of the package's
# scripts begins with it.
set -euo pipefail
umask 022

VENV=/opt/pedcue
SETTINGS=/etc/pedcue/pedcue.toml
SHARE=/usr/share/pedcue
ENABLED_UNITS=(pedcue.service pedcue-can.socket pedcue-setup.service pedcue-setup.path)

refuse() {
    echo "pedcue: $*" >&2
    exit 1
}

runs_systemd() {
    [[ -d /run/systemd/system ]]
}

check_root_lasts() {
    if [[ ! -w /etc ]] || { runs_systemd && [[ $(findmnt -no FSTYPE /) == overlay ]]; }; then
        refuse "the root file system is read-only or an overlay; turn that off, restart, and try again"
    fi
}

# place_files SOURCE ROOT copies everything but the venv from a checkout into a root tree.
place_files() {
    local source=$1 root=$2
    install -Dm644 -t "$root/usr/lib/systemd/system" "$source"/deploy/pedcue*.{service,socket,path}
    install -Dm644 -t "$root/usr/lib/udev/rules.d" "$source"/deploy/*.rules
    install -Dm644 "$source/deploy/modules.conf" "$root/usr/lib/modules-load.d/pedcue.conf"
    install -Dm644 -t "$root$SHARE" "$source"/firmware_config/{pedcue.toml,config-*.txt} \
        "$source/deploy/var-lib-pedcue.mount"
    install -d "$root/usr/bin"
    ln -sf "$VENV/bin/pedcue" "$root/usr/bin/pedcue"
}

# The installers of 0.1.0 and 0.2.0 put these files where they would override the ones above.
remove_files_of_0_2() {
    rm -f /etc/systemd/system/pedcue{,-update@,-can}.service /etc/modules-load.d/pedcue.conf \
        /etc/udev/rules.d/99-pedcue-{update,can}.rules /usr/local/bin/pedcue
}

add_user_and_settings() {
    id pedcue &> /dev/null ||
        useradd --system --user-group --home-dir /var/lib/pedcue --shell /usr/sbin/nologin pedcue
    groupadd --system --force gpio # Pi OS has it; the unit does not start without
    install -d -o pedcue -g pedcue /var/lib/pedcue
    install -Dm644 "$SHARE/pedcue.toml" "$SETTINGS.example"
    [[ -e $SETTINGS ]] || cp "$SETTINGS.example" "$SETTINGS"
}

# Fails, and says why, if the service does not run afterwards.
start_service() {
    systemctl reenable --quiet "${ENABLED_UNITS[@]}" || return
    runs_systemd || return 0
    systemctl daemon-reload
    # Neither runs in a container; on a Pi, the next start would do both anyway.
    systemctl restart systemd-modules-load.service || true
    udevadm control --reload 2> /dev/null || true
    systemctl stop pedcue-setup.service
    systemctl restart pedcue-can.socket pedcue-setup.path
    sync
    if ! pedcue status > /dev/null; then
        echo "pedcue: mend $SETTINGS, then: sudo systemctl restart pedcue" >&2
    elif ! systemctl restart pedcue.service; then
        echo "pedcue: the service does not start; see: journalctl -u pedcue" >&2
    else
        echo "pedcue is running. To fit it with a phone: sudo pedcue setup"
        return 0
    fi
    return 1
}

stop_service() {
    local unit
    for unit in "${ENABLED_UNITS[@]}"; do
        ! runs_systemd || systemctl stop "$unit" 2> /dev/null || true
        systemctl disable --quiet "$unit" 2> /dev/null || true
    done
}

# dpkg alone would leave the bytecode that Python has cached in it.
remove_venv() {
    rm -rf "$VENV"
    ! runs_systemd || systemctl daemon-reload
}

purge() {
    rm -rf /etc/pedcue
    # Emptied first, since it may be a mount point.
    [[ ! -d /var/lib/pedcue ]] || find /var/lib/pedcue -mindepth 1 -delete
    rmdir /var/lib/pedcue 2> /dev/null || true
    ! id pedcue &> /dev/null || userdel pedcue
}
