"""The C on its own: built for Arm and run under qemu, and fuzzed under sanitizers."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pedcue import default_bundle
from pedcue.forest import Forest, _native, layout, resample
from support.random_models import every_kind, hard_crops

HERE = Path(__file__).parent
SOURCES = HERE.parents[1] / "edge/pedcue/forest/c"


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}")


def build(compiler, main, program, *flags):
    command = [compiler, "-Wall", "-Wextra", "-Werror", *flags, f"-I{SOURCES}", main]
    subprocess.run([*command, *SOURCES.glob("*.c"), "-lm", "-o", program], check=True)
    return program


@pytest.fixture(scope="module")
def arm_vote(tmp_path_factory):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    program = tmp_path_factory.mktemp("arm") / "vote"
    return build("aarch64-linux-gnu-gcc", HERE / "vote.c", program, "-O3", "-static")


@pytest.mark.parametrize(
    ("cpu", "kernels"),
    [
        ("cortex-a53", ["reference", "neon"]),
        ("cortex-a72", ["reference", "neon"]),
        ("cortex-a76", ["reference", "neon", "neon-dotprod"]),
    ],
)
def test_each_pi_gives_the_bits_of_this_machine(arm_vote, tmp_path, cpu, kernels):
    image = hard_crops((200, 200, 3), 11)[10]
    image[:, 60:130] = resample(image, [0, 0, 20, 30], (200, 70))[0]
    (tmp_path / "image").write_bytes(image.tobytes())
    regions = np.arange(12)[:, None] * [5.25, 3.5, 19.75, 23.125] + [-9, -4, 3, 5]
    shipped = [path.read_bytes() for path in default_bundle().glob("*.crpf")]
    for data in [*every_kind().values(), *shipped]:
        (tmp_path / "model").write_bytes(data)
        forest = Forest(data)
        crops = resample(image, regions, forest.input_shape[:2])
        if forest.backbone:
            crops = np.resize(crops, (len(crops), *forest.backbone.feature_shape))
        expected = _native.CheckedFile(data).vote(crops, "reference").ravel().tolist()
        command = ["qemu-aarch64", "-cpu", cpu, arm_vote, "model", "image", "200"]
        lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
        votes = {name: list(map(int, numbers)) for name, *numbers in map(str.split, lines)}
        assert votes == dict.fromkeys(kernels, expected)


def test_no_file_makes_the_loader_or_a_kernel_misbehave(tmp_path):
    need("clang")
    if platform.machine() != "x86_64":
        pytest.skip("Debian's clang builds the Arm dot-product kernel only from version 16")
    flags = "-O2", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"
    # Tracing every comparison in the pixel loops costs more runs than it gains.
    build("clang", HERE / "fuzz.c", tmp_path / "fuzz", *flags, "-fno-sanitize-coverage=trace-cmp")
    (tmp_path / "corpus").mkdir()
    for name, data in every_kind().items():
        (tmp_path / "corpus" / name).write_bytes(data)
    runs = os.environ.get("PEDCUE_FUZZ_RUNS", "30000")
    command = ["./fuzz", "-seed=1", f"-runs={runs}", "-timeout=20", "corpus"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-4000:]
    assert f"Done {runs} runs" in result.stderr


def test_numpy_and_c_agree_on_every_record(tmp_path):
    need("cc")
    structs = {"axes": "axis", "nets": "net", "groups": "group", "tests": "test", "boxes": "box"}
    structs |= {"stem_layers": "backbone_layer", "stem_rows": "backbone_row"}
    records = {name: layout.SECTIONS[section] for section, name in structs.items()}
    records |= {name: layout.SECTIONS[name] for name in ("offsets", "weights")}
    names = "VERSION", "ALIGN", "REACH_ONE", "CONVOLUTION", "DEPTHWISE", "SUM"
    claims = [f"CRPF_{name} == {getattr(layout, name)}" for name in names]
    for name, record in (records | {"header": layout.HEADER}).items():
        claims.append(f"sizeof(crpf_{name}) == {record.itemsize}")
        claims += [
            f"offsetof(crpf_{name}, {f}) == {record.fields[f][1]}" for f in record.names or ()
        ]
    lines = [f'_Static_assert({claim}, "{claim}");' for claim in claims]
    (tmp_path / "claims.c").write_text("\n".join(['#include "format.h"', *lines]))
    command = ["cc", "-fsyntax-only", f"-I{SOURCES}", tmp_path / "claims.c"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
