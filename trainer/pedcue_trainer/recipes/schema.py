"""The recipe of a model that reads crops. docs/reference/recipes.md describes each key."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from pedcue.errors import PedcueError
from pedcue.forest import Axis, CropFrontEnd
from pedcue.forest.axes import AxisKind
from pedcue.forest.front import Channels
from pedcue.geometry.angles import YAW_BINS
from pedcue.perception.orientation import FINDER_AXES
from pedcue.settings.toml import convert, read_toml
from pedcue_trainer.recipes.start_from import completed

Part = Literal["body", "head", "finder"]
Share = Annotated[float, Meta(ge=0, le=1)]
Scale = Annotated[float, Meta(ge=0.05, le=1)]
Side = Annotated[int, Meta(ge=2, le=256)]
Name = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f]+$")]

_NET_KINDS = ("crpforest", "crpnet")


class Table(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Input(Table, frozen=True):
    height_px: Side = 50
    width_px: Side = 50
    channels: Channels = "pixels"
    cell_px: Annotated[int, Meta(ge=1, le=8)] = 1
    crop_height: Annotated[float, Meta(ge=0.05, le=16)] = 1.0
    crop_width: Annotated[float, Meta(ge=0, le=16)] = 0.0
    crop_centre_y: Annotated[float, Meta(ge=-16, le=16)] = 0.5
    mirror: bool = False


class AxisTable(Table, frozen=True, rename={"backbone_only": "stem_only"}):
    kind: AxisKind = "circular"
    bins: Annotated[int, Meta(ge=2, le=256)] = YAW_BINS
    first: float = 0.0
    step: Annotated[float, Meta(gt=0)] = 1.0
    classes: Annotated[tuple[Name, ...], Meta(max_length=256)] = ()
    model: dict[str, Any] = field(default_factory=dict)
    backbone_only: bool = False
    keep: bool | UnsetType = UNSET
    """Takes this axis's trees as they are from `stem.model`."""


class BackboneTable(Table, frozen=True, rename={"pretrained": "backbone"}):
    """Either `steps` trains a backbone, or `model` names a compiled forest to take it from."""

    steps: Annotated[int, Meta(ge=0)] = 0
    model: str = ""
    pretrained: str = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
    whole_backbone: bool = False
    teacher_steps: Annotated[int, Meta(ge=0)] = 0
    batch: Annotated[int, Meta(ge=2, le=4096)] = 48
    channels: Annotated[int, Meta(ge=4, le=256)] = 32
    learning_rate: Annotated[float, Meta(gt=0)] = 1.5e-3
    weight_decay: Annotated[float, Meta(ge=0)] = 0.1
    dropout: Annotated[float, Meta(ge=0, le=0.9)] = 0.15


class Augment(Table, frozen=True):
    """The first six default to the paper's five augmentations; the rest are off."""

    crops: Annotated[int, Meta(ge=0, le=2_000_000)] = 50_000
    flip: bool = True
    rotate_deg: Annotated[float, Meta(ge=0, le=45)] = 15.0
    min_crop: Scale = 0.9
    noise_variance: Annotated[float, Meta(ge=0)] = 0.3 * 255
    min_resolution: Scale = 0.2
    shift: Share = 0.0
    zoom: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    min_brightness: Scale = 1.0
    tint: Share = 0.0
    occlude: Share = 0.0
    balance: Share = 0.0


class DataSource(Table, frozen=True, kw_only=True, tag_field="format"):
    use: Literal["train", "test"] = "train"
    weight: Annotated[float, Meta(gt=0)] = 1.0
    validation: Share | tuple[str, ...] = 0.0


class FileSource(DataSource, frozen=True, kw_only=True):
    path: str


class JaadSource(FileSource, frozen=True, kw_only=True, tag="jaad"):
    split: str = "train"
    every: Annotated[int, Meta(ge=1)] = 2


class KeypointSource(FileSource, frozen=True, kw_only=True, tag="keypoints"):
    labels: str


class FolderSource(FileSource, frozen=True, kw_only=True, tag="folders"):
    yaw_deg: dict[str, float] = field(default_factory=dict)


class ManifestSource(FileSource, frozen=True, kw_only=True, tag="manifest"):
    images: str | UnsetType = UNSET
    """A key that is unset is left out of the recipe's digest, so older checkpoints still match."""
    corrections: str | UnsetType = UNSET
    find_heads: bool = False


class PatternSource(FileSource, frozen=True, kw_only=True, tag="pattern"):
    pattern: str
    yaw_sign: Literal[-1, 1] = 1
    yaw_offset_deg: float = 0.0
    pitch_sign: Literal[-1, 1] = 1
    pitch_offset_deg: float = 0.0
    max_pitch_deg: float = 90.0
    yaw_codes: dict[str, float] = field(default_factory=dict)
    pitch_codes: dict[str, float] = field(default_factory=dict)
    class_codes: dict[str, str] = field(default_factory=dict)
    face_files: bool = False
    face_scale: Annotated[float, Meta(gt=0)] = 1.0


class RenderedSource(DataSource, frozen=True, kw_only=True, tag="rendered"):
    people: Annotated[int, Meta(ge=1, le=20_000)] = 500
    views: Annotated[int, Meta(ge=1, le=100)] = 10
    riding_share: Share = 0.0
    resting_share: Share | UnsetType = UNSET


class ScenesSource(FileSource, frozen=True, kw_only=True, tag="scenes"):
    layout: Literal["coco", "jaad", "camvid", "empty", "lines"]
    detectors: Annotated[tuple[str, ...], Meta(min_length=1)] = ("default",)
    checker: str = ""
    every: Annotated[int, Meta(ge=1)] = 1
    labels: str = ""
    objects: str = ""
    aspect: Annotated[float, Meta(ge=0.2, le=5)] | UnsetType = UNSET


class Split(Table, frozen=True):
    """How a test set is cut from the training data, when no data is marked for testing."""

    by: Literal["person", "random", "one_person"] = "person"
    test_share: Annotated[float, Meta(ge=0, le=0.9)] = 0.2
    unused_share: Annotated[float, Meta(ge=0, le=0.9)] = 0.0
    fold: Annotated[int, Meta(ge=0)] = 0


AnySource = (
    JaadSource
    | KeypointSource
    | FolderSource
    | ManifestSource
    | PatternSource
    | RenderedSource
    | ScenesSource
)


class Recipe(Table, frozen=True, kw_only=True, rename={"backbone": "stem"}):
    kind: str
    part: Part
    data: Annotated[tuple[AnySource, ...], Meta(min_length=1)]
    start_from: str | UnsetType = UNSET
    seed: Annotated[int, Meta(ge=0)] = 0
    input: Input = Input()
    axes: Annotated[dict[Name, AxisTable], Meta(min_length=1)] = field(
        default_factory=lambda: {"yaw": AxisTable()}
    )
    backbone: BackboneTable | None = None
    augment: Augment = Augment()
    split: Split = Split()
    model: dict[str, Any] = field(default_factory=dict)

    @property
    def front(self) -> CropFrontEnd:
        return CropFrontEnd(
            *(getattr(self.input, name) for name in CropFrontEnd.__dataclass_fields__)
        )

    @property
    def declared_axes(self) -> list[Axis]:
        return [_axis(name, table) for name, table in self.axes.items()]

    @property
    def forest_axes(self) -> list[Axis]:
        return [axis for axis in self.declared_axes if not self.axes[axis.name].backbone_only]

    @property
    def kept_axes(self) -> list[Axis]:
        return [axis for axis in self.forest_axes if self.axes[axis.name].keep]

    @property
    def grown_axes(self) -> list[Axis]:
        return [axis for axis in self.forest_axes if not self.axes[axis.name].keep]


def _axis(name: str, table: AxisTable) -> Axis:
    if table.kind == "class":
        return Axis(name, "class", len(table.classes), classes=table.classes)
    step = 360 / table.bins if table.kind == "circular" else table.step
    return Axis(name, table.kind, table.bins, table.first, step)


def load_recipe(path: Path) -> Recipe:
    return read_recipe(read_toml(path), path, path)


def read_recipe(table: dict[str, Any], recipe_path: Path, origin: Path) -> Recipe:
    """Paths start at `recipe_path`. Errors name `origin`, which may be a study that changed it."""
    table = completed(table, recipe_path) if "start_from" in table else table
    _check(recipe := convert(table, Recipe, str(origin)), origin)
    return recipe


def _check(recipe: Recipe, path: Path) -> None:
    if 0 in recipe.front.feature_shape:
        raise PedcueError(
            f"{path}: input: {recipe.input.channels} cannot be computed at this size. Pixels and "
            "grey take cell_px = 1, gradients a cell_px that divides both sides, and a crop may "
            "have at most 65,536 features"
        )
    if recipe.backbone and bool(recipe.backbone.steps) == bool(recipe.backbone.model):
        raise PedcueError(f"{path}: stem needs either steps, to train one, or a model that has one")
    if recipe.backbone and (recipe.kind not in _NET_KINDS or recipe.input.channels != "pixels"):
        raise PedcueError(f"{path}: a stem needs a {' or '.join(_NET_KINDS)} on pixel channels")
    if recipe.backbone and not recipe.augment.crops:
        raise PedcueError(f"{path}: a stem needs augment.crops above 0")
    if recipe.kept_axes and not (recipe.backbone and recipe.backbone.model):
        raise PedcueError(f"{path}: axes.{recipe.kept_axes[0].name}.keep needs a stem.model")
    if not recipe.grown_axes:
        raise PedcueError(f"{path}: every axis is stem_only or kept, so its trees answer nothing")
    if recipe.part == "finder" and not recipe.axes.keys() >= set(FINDER_AXES):
        raise PedcueError(f"{path}: a finder needs the axes {', '.join(FINDER_AXES)}")
    for axis in recipe.declared_axes:
        if axis.kind == "class" and len({*map(str.casefold, axis.classes)}) < max(axis.bins, 2):
            raise PedcueError(f"{path}: axes.{axis.name} needs two or more different classes")
