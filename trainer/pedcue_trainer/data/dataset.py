"""All of a recipe's data, split and checked before any training starts."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pedcue.bundle import default_bundle
from pedcue.errors import PedcueError
from pedcue.forest import Axis
from pedcue.perception.orientation import FINDER_AXES, head_placement
from pedcue.records import Floats
from pedcue_trainer.data.cache import cached
from pedcue_trainer.data.corrections import Corrections
from pedcue_trainer.data.from_files import folder_samples, pattern_samples
from pedcue_trainer.data.from_jaad import jaad_samples
from pedcue_trainer.data.from_keypoints import keypoint_samples
from pedcue_trainer.data.from_renderer import rendered_samples
from pedcue_trainer.data.from_scenes import HardExampleMiner
from pedcue_trainer.data.manifest import manifest_samples
from pedcue_trainer.data.paths import resolve
from pedcue_trainer.data.samples import CropSample, Guess, histogram, mirrored_bins
from pedcue_trainer.recipes import schema
from pedcue_trainer.recipes.schema import AnySource, Recipe, Split


class CropDataset(NamedTuple):
    train: list[CropSample]
    validation: list[CropSample]
    """For choosing settings. The test samples are for a finished model."""
    test: list[CropSample]


def load_dataset(
    recipe: Recipe, recipe_path: Path, test_only: bool = False, cache: Path | None = None
) -> CropDataset:
    """With `test_only`, training data that the test set does not depend on is left unread.

    What is slow to read is kept in the folder `cache`.
    """
    marked = {
        index
        for index, source in enumerate(recipe.data)
        if source.use == "test" or isinstance(source, schema.ManifestSource)
    }
    test_only = test_only and any(source.use == "test" for source in recipe.data)
    wanted = {i: s for i, s in enumerate(recipe.data) if i in marked or not test_only}
    paths = {i: resolve(getattr(s, "path", "."), recipe_path) for i, s in wanted.items()}
    train, validation, test = dataset = CropDataset([], [], [])
    for index, source in wanted.items():
        before = sum(map(len, dataset))
        for sample, is_test in _read(recipe, source, paths[index], recipe_path, cache):
            sample.source = index
            if sample.head is not None:
                placed = head_placement(sample.head[None], sample.box[None])
                sample.labels |= {name: (Guess(float(placed[name][0])),) for name in FINDER_AXES}
            kept = validation if _validates(sample, source.validation) else train
            (test if is_test or source.use == "test" else kept).append(sample)
        if sum(map(len, dataset)) == before:
            raise PedcueError(f"{paths[index]}: holds nothing that {recipe_path} can use")
    if test:
        _check_people_apart(dataset, recipe_path)
    else:
        train, unused, test = split(train, recipe.split, recipe.seed)
        dataset = CropDataset(train, validation + unused, test)
    for axis in [] if test_only else recipe.declared_axes:
        if axis not in recipe.kept_axes:
            _check_axis(axis, dataset.train, recipe, recipe_path)
    return dataset


def label_tables(recipe: Recipe, recipe_path: Path) -> list[Path]:
    """The recipe's manifests and tables of corrections, which users may edit after training."""
    manifests = (source for source in recipe.data if isinstance(source, schema.ManifestSource))
    names = (name for source in manifests for name in (source.path, source.corrections) if name)
    return [resolve(name, recipe_path) for name in names]


def _validates(sample: CropSample, chosen: float | tuple[str, ...]) -> bool:
    """Whether it is for validation. Only the name decides, so adding data moves nobody."""
    name = (sample.person or Path(sample.name).name).casefold()
    if isinstance(chosen, tuple):
        return name.startswith(tuple(map(str.casefold, chosen)))
    return zlib.crc32(name.encode(errors="replace")) % 1000 < chosen * 1000


def targets(axis: Axis, samples: list[CropSample]) -> Floats:
    """[N, bins]; a sample with no label on this axis has a row of zeros."""
    rows = [histogram(axis, sample.labels.get(axis.name)) for sample in samples]
    return np.array(rows, np.float32).reshape(len(samples), axis.bins)


def person_index(samples: list[CropSample]) -> np.ndarray:
    return np.unique([s.who for s in samples], return_inverse=True)[1]


def split(samples: list[CropSample], how: Split, seed: int) -> CropDataset:
    if not samples:
        return CropDataset([], [], [])
    group = np.arange(len(samples)) if how.by == "random" else person_index(samples)
    count = group.max() + 1
    if how.by == "one_person":
        is_test, unused = group == how.fold % count, np.zeros(len(samples), np.bool_)
    else:
        tested = round(how.test_share * count)
        rank = (np.random.default_rng(seed).permutation(count)[group] - how.fold * tested) % count
        is_test, unused = rank < tested, rank >= count - round(how.unused_share * count)
    parts = ~is_test & ~unused, ~is_test & unused, is_test
    return CropDataset(*([samples[i] for i in np.flatnonzero(part)] for part in parts))


def _read(
    recipe: Recipe, source: AnySource, path: Path, recipe_path: Path, cache: Path | None
) -> Iterator[tuple[CropSample, bool]]:
    """Each sample, and whether its source marks it for testing."""
    axes, front, part = recipe.declared_axes, recipe.front, recipe.part

    def kept(samples: Iterator[CropSample], *inputs: Path) -> Iterable[CropSample]:
        reading = replace(source, use="train", weight=1.0, validation=0.0), part, front
        return cached(cache, reading, inputs, samples) if cache else samples

    samples: Iterable[CropSample]
    match source:
        case schema.ManifestSource():
            images = resolve(source.images, recipe_path) if source.images else None
            table = resolve(source.corrections, recipe_path) if source.corrections else None
            corrections = Corrections(table, part) if table else None
            return manifest_samples(path, images, source, axes, front, corrections)
        case schema.FolderSource():
            samples = folder_samples(path, source, axes, front)
        case schema.PatternSource():
            samples = pattern_samples(path, source, axes, front)
        case schema.JaadSource():
            finder = default_bundle() / "finder.crpf"
            samples = kept(jaad_samples(path, source, part, front), path, finder)
        case schema.KeypointSource():
            labels = resolve(source.labels, recipe_path)
            samples = kept(keypoint_samples(path, labels, part, front), path, labels)
        case schema.RenderedSource():
            samples = kept(rendered_samples(source, part, front))
        case schema.ScenesSource():
            mine = HardExampleMiner(path, source, recipe_path)
            samples = kept(mine.samples(part, front), *mine.inputs)
    return ((sample, False) for sample in samples)


def _check_people_apart(dataset: CropDataset, recipe_path: Path) -> None:
    train, validation, test = ({s.who for s in part} for part in dataset)
    if both := sorted((train | validation) & test):
        raise PedcueError(
            f"{recipe_path}: {both[0]!r} is in both the training and the test data"
            + (f", as are {len(both) - 1} more" if both[1:] else "")
            + "; the test would flatter the model"
        )


def _check_axis(axis: Axis, samples: list[CropSample], recipe: Recipe, recipe_path: Path) -> None:
    rows = targets(axis, samples)
    present = np.unique(rows[rows.any(axis=1)].argmax(axis=1))
    if len(present) < 2:
        found = "a single class" if len(present) else "no label"
        raise PedcueError(
            f"{recipe_path}: the training data has {found} for {axis.name}; it needs two or more"
        )
    if (recipe.augment.flip or recipe.input.mirror) and -1 in mirrored_bins(axis):
        raise PedcueError(
            f"{recipe_path}: axes.{axis.name} has no mirror image; make it symmetric, "
            "or turn off augment.flip and input.mirror"
        )
