"""What a detector recipe holds."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from pedcue_trainer.data.camvid import TEST_SEQUENCE

_Share = Annotated[float, Meta(ge=0, le=1)]
_Side = Annotated[int, Meta(ge=128, le=2048, multiple_of=32)]
_Count = Annotated[int, Meta(ge=1)]
_Number = Annotated[int, Meta(ge=0)]


class Data(Struct, frozen=True, forbid_unknown_fields=True):
    photos: str
    photo_labels: str
    jaad: str
    teacher: str
    photo_objects: str | None = None
    split: str = "train"
    frames_per_s: Annotated[float, Meta(gt=0)] = 6.0
    held_out: tuple[str, ...] = ()
    road_teacher: str | None = None
    camvid: str | None = None
    camvid_left_out: tuple[str, ...] = (TEST_SEQUENCE,)
    empty_roads: tuple[str, ...] = ()
    rendered_streets: _Number = 40
    rendered_people: _Number = 10


class Training(Struct, frozen=True, forbid_unknown_fields=True):
    steps: _Count
    backbone: str = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
    start_from: str | None = None
    batches_a_step: Annotated[int, Meta(ge=1, le=64)] = 1
    whole_backbone: bool = False
    imitate_dino: bool = False
    learning_rate: Annotated[float, Meta(gt=0)] = 2e-3
    backbone_rate_share: _Share = 0.3
    weight_decay: Annotated[float, Meta(ge=0)] = 0.05
    street_share: _Share = 0.45
    held_out_until: _Share = 1.0
    mine_every_steps: _Count = 4000


class Sight(Struct, frozen=True, forbid_unknown_fields=True):
    pictures: _Count = 12000
    epochs: _Count = 20


class Export(Struct, frozen=True, forbid_unknown_fields=True):
    width_px: _Side = 896
    height_px: _Side = 384
    calibration_images: _Count = 48
    score_gain: Annotated[float, Meta(gt=0)] = 1.0
    score_shift: float = 0.0
    large_score_shift: float = 0.0


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Literal["detector"]
    data: Data
    training: Training
    sight: Sight = Sight()
    export: Export = Export()
    seed: _Number = 0
