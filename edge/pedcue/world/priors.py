"""`priors.json`: the world model's noise levels and priors, as a recipe fitted them.

A field's `name` is its key in the file.
"""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from pedcue.errors import PedcueError

MAX_FILE_BYTES = 1 << 16

_Share = Annotated[float, Meta(ge=1e-4, le=1)]
_Positive = Annotated[float, Meta(ge=0.01, le=100)]
_Weight = Annotated[float, Meta(ge=-100, le=100)]


class BoxErrors(Struct, frozen=True, forbid_unknown_fields=True):
    """The errors of a box's height and centre.

    Each has a part that is a share of the box's height, and a floor that is a share of the frame's.
    """

    height_sd: _Share
    height_floor_sd: _Share = field(name="height_grain")
    centre_sd: _Share
    centre_floor_sd: _Share = field(name="centre_grain")
    bias_share: Annotated[float, Meta(ge=0, le=0.99)] = field(name="lasting_share")
    """The share of their variance that is a Gauss-Markov bias, of time constant `bias_s`."""
    bias_s: _Positive = field(name="lasting_s")


class Existence(Struct, frozen=True, forbid_unknown_fields=True):
    """What each kind of evidence adds to the log odds that a track is of a person."""

    prior: _Weight
    cycles: _Weight = field(name="looks")
    score: _Weight
    presence: _Weight
    off_the_ground: _Weight
    duplicate: _Weight = field(name="echo")
    missed_s: _Weight


EVIDENCE = Existence.__struct_fields__[1:-1]
"""The kinds of evidence that a track accumulates over its detections."""


class Behaviour(Struct, frozen=True, forbid_unknown_fields=True):
    """How people on foot move. The first three fields are the prior of the IMM's modes."""

    stands: _Share
    walks_along: _Share
    crosses: _Share
    pace_mps: _Positive
    pace_sd_mps: _Positive
    sojourn_s: _Positive = field(name="keeps_on_s")
    """The mean time for which someone stays in one mode."""
    passes_kerb: _Share
    """Of those who head for the road, the share who step on to it."""


class Priors(Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1]
    boxes: BoxErrors
    existence: Existence
    behaviour: Behaviour = field(name="habits")

    @classmethod
    def load(cls, path: Path) -> "Priors":
        if path.stat().st_size > MAX_FILE_BYTES:
            raise PedcueError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 10} kB")
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise PedcueError(f"{path}: not priors that this pedcue reads: {error}") from None
