"""`crossing.json`: the weights of the net that `crossing_net` runs.

It gives the probability that someone is crossing the road ahead, or starts to within two seconds.
"""

from pathlib import Path
from typing import Annotated

import msgspec

from pedcue.errors import PedcueError
from pedcue.world.risk.crossing_net import FEATURES

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 20

Number = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class _Versioned(msgspec.Struct):
    version: int


class CrossingModel(_Versioned, forbid_unknown_fields=True):
    """A net of one hidden layer. Features are first clipped to the range that it was trained on."""

    features: list[str]
    low: list[Number]
    high: list[Number]
    hidden_weights: list[list[Number]]
    """A row for each hidden unit."""
    hidden_biases: list[Number]
    output_weights: list[Number]
    output_bias: Number

    def __post_init__(self) -> None:
        if tuple(self.features) != FEATURES:
            raise ValueError("it was trained on other features")
        units = {len(self.hidden_weights), len(self.hidden_biases), len(self.output_weights)}
        inputs = {len(row) for row in (self.low, self.high, *self.hidden_weights)}
        if len(units) > 1 or 0 in units or inputs != {len(FEATURES)}:
            raise ValueError("its tables differ in size")

    @classmethod
    def load(cls, path: Path) -> "CrossingModel":
        if path.stat().st_size > MAX_FILE_BYTES:
            raise PedcueError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        data = path.read_bytes()
        try:
            version = msgspec.json.decode(data, type=_Versioned).version
            if version != FORMAT_VERSION:
                raise PedcueError(
                    f"{path}: format version {version}, but this pedcue reads {FORMAT_VERSION}"
                )
            return msgspec.json.decode(data, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise PedcueError(f"{path}: not a crossing model: {error}") from None
