#!/bin/bash
# Builds the wheel for the 64-bit Raspberry Pi OS, Bookworm and Trixie alike, on an x86 Debian.
#
#     deploy/build-wheel.sh [FOLDER [amd64]]        into FOLDER, or dist/; amd64 is for a PC instead
#
# Needs mmdebstrap, gcc-aarch64-linux-gnu, libc6-dev-arm64-cross, and pip in $PYTHON (3.11 or later).
# Python's arm64 headers are fetched, unless $SYSROOT names a tree that has them.
set -euo pipefail

SOURCE=$(realpath "$(dirname "$0")/..")
OUT=$(realpath -m "${1:-$SOURCE/dist}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

options=()
if [[ ${2:-arm64} == arm64 ]]; then
    if [[ -z ${SYSROOT:-} ]]; then
        SYSROOT=$work/arm64
        chmod 755 "$work"
        mmdebstrap --quiet --variant=extract --arch=arm64 --include=libpython3.11-dev bookworm "$SYSROOT"
    fi
    export CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared"
    export CFLAGS="-DNDEBUG -I$SYSROOT/usr/include/python3.11 -idirafter $SYSROOT/usr/include"
    options=(--config-settings=--build-option=--plat-name=linux_aarch64)
fi

# From a copy, so that no object file of another architecture is used, or left in the checkout.
mkdir "$work/source"
tar -C "$SOURCE" -c --exclude='*.so' --exclude='*.egg-info' --exclude=__pycache__ \
    pyproject.toml setup.py MANIFEST.in README.md LICENSE edge trainer | tar -C "$work/source" -x

"${PYTHON:-python3}" -m pip wheel --quiet --disable-pip-version-check --no-deps "${options[@]}" \
    --wheel-dir "$work/wheel" "$work/source"

mkdir -p "$OUT"
wheel=$(basename "$work"/wheel/*.whl)
mv "$work/wheel/$wheel" "$OUT"
echo "$OUT/$wheel"
