#!/bin/bash
# Builds Debian Bookworm's arm64 Python 3.11 in the folder SYSROOT, and unpacks this checkout's
# arm64 package there. Then, as any of the Pi's CPUs:
#
#     QEMU_CPU=cortex-a53 SYSROOT/python -m pedcue run clip.mp4
#
# Needs root, qemu-user, and what deploy/build-packages.sh needs.
set -euo pipefail

SYSROOT=$(realpath -m "${1:?Usage: sysroot.sh SYSROOT}")
REPO=$(realpath "$(dirname "$0")/../..")
PYTHON=${PYTHON:-python3}
PACKAGES=$SYSROOT/opt/pedcue/lib/python3.11/site-packages

if [[ ! -e $SYSROOT/usr/bin/python3.11 ]]; then
    mmdebstrap --quiet --variant=extract --arch=arm64 \
        --include=python3-numpy,libpython3.11-dev,libstdc++6 bookworm "$SYSROOT"
    # A package's script would have made these.
    ln -s blas/libblas.so.3 lapack/liblapack.so.3 "$SYSROOT/usr/lib/aarch64-linux-gnu/"
fi

# LiteRT crashes on the host's x86 cpuinfo. An A72's lets it choose code that every Pi can run.
mkdir -p "$SYSROOT/proc"
for cpu in $(seq 0 $(($(nproc --all) - 1))); do
    printf '%s\n' "processor : $cpu" "CPU implementer : 0x41" "CPU architecture: 8" \
        "CPU variant : 0x0" "CPU part : 0xd08" "CPU revision : 3" ""
done > "$SYSROOT/proc/cpuinfo"

export SYSROOT PYTHON
rm -rf "$SYSROOT/opt/pedcue"
dpkg-deb --extract "$("$REPO/deploy/build-packages.sh" "$SYSROOT/opt" bookworm-arm64)" "$SYSROOT"
# Bytecode is the same on every CPU, and emulation would take a long time to compile it.
"$PYTHON" -m compileall -q "$SYSROOT"/usr/lib/python3{,.11} > /dev/null || true

# argv[0] makes sys.executable this script, so that Python can start another of itself.
cat > "$SYSROOT/python" <<SCRIPT
#!/bin/sh
export PYTHONHOME="$SYSROOT/usr" PYTHONPATH="$PACKAGES"
export QEMU_CPU="\${QEMU_CPU:-cortex-a72}"
exec qemu-aarch64 -L "$SYSROOT" -0 "$SYSROOT/python" "$SYSROOT/usr/bin/python3.11" "\$@"
SCRIPT
chmod +x "$SYSROOT/python"
