"""What a dashcam's file names say: when a clip was filmed, and through which lens."""

import contextlib
import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from pedcue.sources.images import counting_order

# As in 2024_0612_081500_001F, EVT_2024_06_12_08_15_00, NO20240612-081500 and FILE240612-081500.
_DATE_AND_TIME = r"[-_. T]?".join([r"(\d\d)"] * 6)
_MOMENTS = [re.compile(rf"(?<!\d){century}{_DATE_AND_TIME}") for century in ("20", "")]
# As in 0101_001F.MP4, 0101_120000_NR.mp4, 0101_001_RH.MP4 and rear/0101.ts.
_LENS_WORD = re.compile(r"(?<![a-z])(front|rear|back|cabin|inside|interior|left|right)(?![a-z])")
_LENS_CODE = re.compile(r"[\d_-][A-Z]??([FR][HL]?|[A-Z])\.\w+$")
# As in 0101_081500_INF_R_N.mp4 and 0101_r.mp4; and in 0101_CH2.mp4 and CAM2/0101.mp4.
_LAST_LETTERS = re.compile(r"((?:[_-][a-z])+)\.\w+$", re.I)
_CHANNEL = re.compile(r"(?<![a-z])(?:ch|cam)_?0?(\d)(?!\d)", re.I)
_FRONT, _REAR = ("front", "F", "FH", "FL"), ("rear", "back", "R", "RH", "RL")
# Of the clips of one moment, the lens that comes first here is taken. FL is a small copy of FH.
_PREFERRED = ("front", "F", "FH", "", "A", "CH0", "CH1", "FL")
# GoPro names the chapter before the recording: GX010007 goes on in GX020007, GOPR0007 in GP010007.
_CHAPTERED = re.compile(r"\AG(?:OPR|[HXP](\d\d))(\d{4})\Z", re.I)


def named_moment_s(clip: Path) -> float | None:
    """The time in the clip's name. It is by the camera's own clock, whose zone is not known."""
    for found in filter(None, (pattern.search(clip.stem) for pattern in _MOMENTS)):
        with contextlib.suppress(ValueError):
            return datetime.strptime(f"{''.join(found.groups())}Z", "%y%m%d%H%M%S%z").timestamp()
    return None


def in_filmed_order(clips: list[Path]) -> list[Path]:
    """Sorts by the time in the names, or else by name. Folders count only if names repeat.

    A dashcam puts the clips that it locks in another folder, or gives them another prefix.
    """
    if len({clip.name for clip in clips}) == len(clips):
        clips = sorted(clips, key=_by_name)
    else:
        clips = sorted(clips, key=lambda clip: [counting_order(Path(part)) for part in clip.parts])
    moments = {clip: moment_s for clip in clips if (moment_s := named_moment_s(clip)) is not None}
    return sorted(clips, key=moments.__getitem__) if len(moments) == len(clips) else clips


def of_other_lenses(clips: list[Path], card: Path) -> list[Path]:
    """The clips whose names show that they are not from the front lens."""
    lenses = {clip: _lens(str(clip.relative_to(card))) for clip in clips}
    others = set(_REAR if set(_FRONT) & set(lenses.values()) else ())
    by_moment = defaultdict(list)
    for clip in clips:
        by_moment[named_moment_s(clip) or _without_lens(clip)].append(clip)
    alongside = set()
    for moment, together in by_moment.items():
        # With no time in their names, an A and a B may as well be two takes.
        shown = {lenses[clip] for clip in together} - set("A" * isinstance(moment, Path))
        if ahead := [lens for lens in _PREFERRED if lens in shown]:
            alongside |= {clip for clip in together if lenses[clip] != ahead[0]}
    # A lens keeps its code all over the card, though its clips may start a second later.
    others |= {lenses[clip] for clip in alongside} - set(_PREFERRED)
    return [clip for clip in clips if clip in alongside or lenses[clip] in others]


def of_lens(clips: list[Path], card: Path, face: str) -> list[Path]:
    """The clips whose names show that they are from the rear, left or right lens."""
    lenses = {clip: _lens(str(clip.relative_to(card))) for clip in clips}
    named = {"rear": (*_REAR, "B", "CH2"), "left": ("left", "L")}.get(face, (face,))
    found = [lens for lens in named if lens in lenses.values()]
    found = [lens for lens in found if lens != "RL"] or found  # a small copy of RH
    return [clip for clip in clips if lenses[clip] in found]


def copies(clips: list[Path]) -> list[Path]:
    """The clips that repeat an earlier one. Some dashcams lock a clip by copying it."""
    first: dict[tuple[str, int], Path] = {}
    timed = (clip for clip in clips if named_moment_s(clip))
    return [c for c in timed if first.setdefault((c.name, c.stat().st_size), c) is not c]


def _by_name(clip: Path) -> tuple[list[int | str], str]:
    return counting_order(clip.with_stem(_CHAPTERED.sub(r"G\2_\1", clip.stem)))


def _without_lens(clip: Path) -> Path:
    """The name without its lens, which the clips of one moment share if names hold no time."""
    return clip.with_name(_CHANNEL.sub("", _LAST_LETTERS.sub("_", clip.name)))


def _lens(name: str) -> str:
    """The lens in a clip's path. An F or R wins over a word, which may name a folder's event."""
    code = found[1] if (found := _LENS_CODE.search(name)) else ""
    letters = found[1].upper() if (found := _LAST_LETTERS.search(name)) else ""
    code = next((letter for letter in "FRBIL" if letter in letters), code)
    if code not in _FRONT + _REAR and (channels := _CHANNEL.findall(name)):
        return f"CH{channels[-1]}"
    if code not in _FRONT + _REAR and (words := _LENS_WORD.findall(name.lower())):
        return "front" if "front" in words else words[-1]
    return code
