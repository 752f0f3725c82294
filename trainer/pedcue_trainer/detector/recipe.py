"""What a detector recipe holds."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from pedcue.settings.device import NetworkSize
from pedcue.settings.toml import convert, read_toml
from pedcue_trainer.data.camvid import TEST_SEQUENCE

log = logging.getLogger(__name__)

DETR = "facebook/detr-resnet-50"

_Share = Annotated[float, Meta(ge=0, le=1)]
_Positive = Annotated[float, Meta(gt=0)]
_Side = Annotated[int, Meta(ge=128, le=2048, multiple_of=32)]
_Count = Annotated[int, Meta(ge=1)]
_Number = Annotated[int, Meta(ge=0)]


class Folder(Struct, frozen=True, forbid_unknown_fields=True):
    path: str
    labels: str | None = None
    person_classes: tuple[_Number, ...] = (0,)
    kind: Literal["street", "photo"] = "street"
    aspect: Annotated[float, Meta(ge=0.2, le=5)] | None = None
    frames_per_s: _Positive = 1.0
    weight: _Positive = 1.0


class Data(Struct, frozen=True, forbid_unknown_fields=True):
    folders: tuple[Folder, ...] = ()
    teacher: str = DETR
    road_teacher: str | None = None
    photos: str | None = None
    photo_labels: str | None = None
    photo_objects: str | None = None
    jaad: str | None = None
    split: str = "train"
    frames_per_s: _Positive = 6.0
    held_out: tuple[str, ...] = ()
    camvid: str | None = None
    camvid_left_out: tuple[str, ...] = (TEST_SEQUENCE,)
    empty_roads: tuple[str, ...] = ()
    rendered_streets: _Number = 40
    rendered_people: _Number = 10

    def __post_init__(self) -> None:
        if bool(self.photos) != bool(self.photo_labels):
            raise ValueError("photos and photo_labels go together")


class Training(
    Struct, frozen=True, forbid_unknown_fields=True, rename={"distil_dino": "imitate_dino"}
):
    steps: _Number
    network: NetworkSize = "full"
    backbone: str = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
    start_from: str | None = None
    batches_a_step: Annotated[int, Meta(ge=1, le=64)] = 1
    whole_backbone: bool = False
    distil_dino: bool = False
    learning_rate: _Positive = 2e-3
    backbone_rate_share: _Share = 0.3
    weight_decay: Annotated[float, Meta(ge=0)] = 0.05
    street_share: _Share = 0.62
    held_out_until: _Share = 1.0

    def __post_init__(self) -> None:
        if self.network == "slim" and self.backbone and not self.start_from:
            raise ValueError("the slim network needs start_from: no pretrained backbone fits it")


class VisibilityTraining(Struct, frozen=True, forbid_unknown_fields=True):
    pictures: _Count = 12000
    epochs: _Count = 20


class Export(Struct, frozen=True, forbid_unknown_fields=True):
    width_px: _Side = 896
    height_px: _Side = 384
    calibration_images: _Count = 48
    score_gain: _Positive = 1.0
    score_shift: float = 0.0
    large_score_shift: float = 0.0


class DetectorRecipe(
    Struct, frozen=True, forbid_unknown_fields=True, rename={"visibility": "sight"}
):
    kind: Literal["detector"]
    data: Data
    training: Training
    visibility: VisibilityTraining = VisibilityTraining()
    export: Export = Export()
    seed: _Number = 0


def load_recipe(path: Path) -> DetectorRecipe:
    table = read_toml(path)
    if isinstance(own := table.get("training"), dict) and own.pop("mine_every_steps", None):
        log.warning("%s: training.mine_every_steps has no effect any more", path)
    return convert(table, DetectorRecipe, str(path))


def default_recipe(size: NetworkSize) -> DetectorRecipe:
    """The recipe of the default weights of this size."""
    name = "detector.toml" if size == "full" else f"detector-{size}.toml"
    return load_recipe(Path(__file__).parents[1] / "recipes" / name)
