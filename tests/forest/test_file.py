import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pedcue import Forest, PedcueError, default_bundle
from pedcue.forest import layout
from support.random_models import hard_crops, random_model, random_parts

GOOD = random_model()


def refusal(tmp_path, data):
    path = tmp_path / "model.crpf"
    path.write_bytes(data)
    with pytest.raises(PedcueError) as error:
        Forest.load(path)
    assert str(error.value).startswith(f"{path}: ")
    return str(error.value).split(": ")[1]


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n" + bytes(500), "foreign"),
        (b"CR", "cut"),
        (GOOD[:60], "cut"),
        (GOOD[:-1], "cut"),
        (GOOD + bytes(64), "altered"),
        (GOOD[:900] + bytes([GOOD[900] ^ 1]) + GOOD[901:], "altered"),
        (GOOD[:4] + b"\x03" + GOOD[5:], "newer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_by_name(tmp_path, data, name):
    assert refusal(tmp_path, data) == name


def test_a_huge_file_is_refused(tmp_path):
    assert refusal(tmp_path, GOOD + bytes(layout.MAX_FILE_BYTES)) == "too large"


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PedcueError, match=r"gone\.crpf: No such file"):
        Forest.load(tmp_path / "gone.crpf")


@pytest.mark.parametrize(
    ("splits", "section", "field", "value", "name"),
    [
        ("nets", "children", None, 0, "bad splits"),  # a loop
        ("nets", "children", None, 10, "bad splits"),
        ("nets", "roots", None, 10, "bad splits"),
        ("nets", "offsets", None, 60000, "bad splits"),
        ("nets", "groups", "shift", 32, "bad splits"),
        ("nets", "groups", "bias", 2**31 - 1, "bad splits"),  # a sum could overflow
        ("nets", "groups", "steps", 2**32 - 1, "bad splits"),
        ("nets", "nets", "outputs", 0, "bad splits"),
        ("nets", "mirror", None, 6, "bad leaves"),
        ("nets", "axes", "bins", 7, "bad leaves"),
        ("nets", "axes", "step", np.nan, "bad leaves"),
        ("nets", "text", None, 10, "bad names"),
        ("nets", "text", None, 27, "bad names"),  # would reach the terminal as an escape
        ("thresholds", "tests", "child", 0, "bad splits"),
        ("thresholds", "tests", "value", 4, "bad splits"),
        ("box sums", "boxes", "corner", 10**6, "bad splits"),
    ],
)
def test_a_good_checksum_does_not_excuse_bad_contents(
    tmp_path, splits, section, field, value, name
):
    fields, sections = random_parts(splits)
    array = sections[section] = np.array(sections[section], layout.SECTIONS[section].base)
    (array[field] if field else array)[0] = value
    assert refusal(tmp_path, layout.pack(fields, sections)) == name


@pytest.mark.parametrize(
    "change", [{"front": (12, 8, 1, 5)}, {"front": (0, 8, 0, 1)}, {"crop_height": np.nan}]
)
def test_an_impossible_front_end_is_refused(tmp_path, change):
    fields, sections = random_parts()
    assert refusal(tmp_path, layout.pack(fields | change, sections)) == "bad front end"


@given(st.integers(0, len(GOOD) - 1), st.integers(1, 255))
def test_any_changed_byte_is_noticed(index, flip):
    with pytest.raises(PedcueError):
        Forest(GOOD[:index] + bytes([GOOD[index] ^ flip]) + GOOD[index + 1 :])


def test_unpacking_and_packing_gives_the_same_file():
    assert layout.pack(*layout.unpack(GOOD)) == GOOD


def test_crops_of_the_wrong_kind_are_refused():
    forest = Forest(GOOD)
    crops = hard_crops(forest.input_shape)
    for wrong in (crops[0], crops.transpose(0, 3, 1, 2), crops.astype(np.float32)):
        with pytest.raises(ValueError, match=r"uint8 \[N, 12, 8, 3\]"):
            forest.predict(wrong)


def inspect(*arguments):
    command = [sys.executable, "-c", "from pedcue.cli import main; main()", "inspect", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_inspect_describes_the_bundle_and_names_a_vector_kernel():
    output = inspect(default_bundle()).stdout
    kernels = {line.split()[1] for line in output.splitlines() if line.startswith("  kernel")}
    assert len(kernels) == 1
    assert kernels.pop().startswith(("avx", "neon"))
    assert "background, head" in output


def test_inspect_refuses_a_cut_model_in_a_folder(tmp_path):
    (tmp_path / "Body.CRPF").write_bytes(GOOD[:-5])
    result = inspect(tmp_path)
    assert result.returncode == 1
    assert result.stderr == f"Error: {tmp_path}/Body.CRPF: cut: the end of the file is missing\n"
