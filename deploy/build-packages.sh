#!/bin/bash
# Builds pedcue's Debian packages, on an x86 Debian 12.
#
#     deploy/build-packages.sh [FOLDER [RELEASE-ARCH...]]
#
# They go into FOLDER, or dist/. Without a list, all four are built: bookworm-arm64, trixie-arm64,
# bookworm-amd64 and trixie-amd64. Needs what build-wheel.sh needs, and uv in $PYTHON.
# $WHEELS may name a folder in which wheels of this checkout are kept, and not built again.
set -euo pipefail

SOURCE=$(realpath "$(dirname "$0")/..")
OUT=$(realpath -m "${1:-$SOURCE/dist}")
TARGETS=("${@:2}")
((${#TARGETS[@]})) || TARGETS=({bookworm,trixie}-{arm64,amd64})
# shellcheck source=deploy/system.sh
source "$SOURCE/deploy/system.sh"

declare -A DEBIAN=([bookworm]=12 [trixie]=13) PYTHON_MINOR=([bookworm]=11 [trixie]=13)
# picamera2 works only with the system's NumPy, so the libraries are chosen to suit that one.
declare -A NUMPY=([bookworm]=1.24.2 [trixie]=2.2.4)
declare -A MACHINE=([arm64]=aarch64 [amd64]=x86_64)
export PYTHON=${PYTHON:-python3}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
WHEELS=${WHEELS:-$work}

wheel_for() {
    compgen -G "$WHEELS/pedcue-*_${MACHINE[$1]}.whl" || "$SOURCE/deploy/build-wheel.sh" "$WHEELS" "$1"
}

# Runs that Debian release's own Python, since bytecode is specific to a version.
python_of() {
    local root=$work/$1 libraries=lib/x86_64-linux-gnu
    [[ -d $root ]] || mmdebstrap --quiet --variant=extract --include=python3 "$1" "$root"
    PYTHONHOME=$root/usr "$(find "$root" -type f -name ld-linux-x86-64.so.2)" \
        --library-path "$root/usr/$libraries:$root/$libraries" "$root/usr/bin/python3" "${@:2}"
}

make_venv() {
    local release=$1 arch=$2 wheel=$3 tree=$4
    local python=3.${PYTHON_MINOR[$release]}
    local packages=$tree$VENV/lib/python$python/site-packages
    "$PYTHON" -m uv pip install --quiet --system-certs --link-mode copy --only-binary :all: \
        --python-version "$python" --python-platform "${MACHINE[$arch]}-manylinux_2_36" \
        --target "$packages" "$wheel" "numpy==${NUMPY[$release]}"
    rm -rf "${packages:?}"/{bin,.lock,numpy,numpy.libs,numpy-*,pedcue_trainer,pedcue-*/direct_url.json}
    # A read-only root could never keep the bytecode, and every start would be slow.
    python_of "$release" -m compileall -q -s "$tree" -p / "$packages"

    mkdir "$tree$VENV/bin"
    printf '%s\n' 'home = /usr/bin' 'include-system-site-packages = true' > "$tree$VENV/pyvenv.cfg"
    ln -s /usr/bin/python3 "$tree$VENV/bin/python"
    printf '%s\n' "#!$VENV/bin/python" 'from pedcue.cli import main' 'main()' > "$tree$VENV/bin/pedcue"
    chmod 755 "$tree$VENV/bin/pedcue"
}

build() {
    local release=$1 arch=$2 tree=$work/tree wheel version script
    local minor=${PYTHON_MINOR[$release]}
    wheel=$(wheel_for "$arch")
    version=$(basename "$wheel" | cut -d- -f2)+deb${DEBIAN[$release]}
    make_venv "$release" "$arch" "$wheel" "$tree"
    place_files "$SOURCE" "$tree"
    install -Dm644 "$SOURCE/LICENSE" "$tree/usr/share/doc/pedcue/copyright"

    mkdir "$tree/DEBIAN"
    for script in preinst postinst prerm postrm; do
        cat "$SOURCE"/deploy/{system,maintainer}.sh | install /dev/stdin "$tree/DEBIAN/$script"
    done
    cat > "$tree/DEBIAN/control" <<CONTROL
Package: pedcue
Version: $version
Architecture: $arch
Maintainer: pedcue
Installed-Size: $(du -sk "$tree" | cut -f1)
Depends: python3 (>= 3.$minor), python3 (<< 3.$((minor + 1))), python3-numpy, libstdc++6,
 systemd, udev, iproute2, passwd
Recommends: python3-picamera2, python3-lgpio, network-manager, wpasupplicant, dnsmasq-base
Section: embedded
Priority: optional
Description: pedestrian cues from a vehicle's cameras
 Tells the vehicle's logic who is about to step into its path, and whether they have seen it.
CONTROL
    dpkg-deb --root-owner-group -Zzstd -z9 --build "$tree" "$OUT/pedcue_${version}_$arch.deb" > /dev/null
    echo "$OUT/pedcue_${version}_$arch.deb"
    rm -rf "$tree"
}

for target in "${TARGETS[@]}"; do
    [[ $target =~ ^(bookworm|trixie)-(arm64|amd64)$ ]] ||
        refuse "$target: name a release and an architecture, as in trixie-arm64"
done
"$PYTHON" -m uv --version &> /dev/null || refuse "uv is needed: $PYTHON -m pip install uv"
mkdir -p "$OUT"
for target in "${TARGETS[@]}"; do
    build "${target%-*}" "${target#*-}"
done
