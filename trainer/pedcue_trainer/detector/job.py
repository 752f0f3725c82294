"""`pedcue-train fit` and `compile` for a detector recipe."""

from functools import partial
from itertools import chain
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from pedcue.errors import PedcueError
from pedcue.perception.detector import load_detector
from pedcue.records import Image
from pedcue.storage.files import check_replaceable, replacing
from pedcue_trainer.data.digests import digest
from pedcue_trainer.data.paths import resolve
from pedcue_trainer.detector import weights
from pedcue_trainer.detector.augment.drawing import CropRenderer
from pedcue_trainer.detector.augment.planner import CropPlanner
from pedcue_trainer.detector.data.dataset import StreetDataset, read_dataset
from pedcue_trainer.detector.export import input_shapes, write_tflite
from pedcue_trainer.detector.model.network import StreetNet
from pedcue_trainer.detector.model.training import train
from pedcue_trainer.detector.recipe import DetectorRecipe, load_recipe
from pedcue_trainer.detector.visibility.sampling import VisibilitySampler
from pedcue_trainer.detector.visibility.training import train_visibility
from pedcue_trainer.nn.hardware import CPU
from pedcue_trainer.nn.layers import normalised

MODEL = "detector.tflite"
MODEL_MARK = "scores_32"
_CALIBRATION = "calibration.npz"
_CROPS_A_BAND = 3
_PLAIN_SHARE = 0.6  # undamaged streets, as a share of the number of probed pictures


def fit(recipe_path: Path, out_dir: Path) -> None:
    recipe = load_recipe(recipe_path)
    check_outputs(out_dir)
    cv2.setNumThreads(0)
    dataset = read_dataset(recipe, recipe_path, out_dir / "cache")
    shown, plan = dataset.without_held_out(), recipe.training
    calibration = calibration_images(shown, recipe)
    # The name covers all that the weights depend on, so a stale run is never resumed.
    run = f"{_recipe_digest(recipe)}-{digest([dataset, _first_weights(recipe, recipe_path)])}"
    torch.manual_seed(recipe.seed)
    network = StreetNet(plan.network)
    start = partial(_start, network, recipe, recipe_path, calibration["band"])
    train(network, dataset, plan, recipe.seed, out_dir / f"checkpoint-{run}.pt", start)

    # Visibility is learned from the misses of the int8 file itself, so that is compiled first.
    (folder := out_dir / "cache" / f"probes-{run}").mkdir(exist_ok=True)
    write_tflite(network, recipe.export, calibration, draft := folder / "draft.tflite")
    prober = VisibilitySampler(shown, load_detector(draft, 1), input_shapes(recipe.export)["whole"])
    samples = prober.cached_samples(recipe.visibility.pictures, recipe.seed, draft)
    plain = prober.plain_samples(round(_PLAIN_SHARE * recipe.visibility.pictures), recipe.seed)
    train_visibility(network, chain(samples, plain), recipe.visibility.epochs)
    weights.save_weights(network, out_dir / weights.FILE_NAME)
    with replacing(out_dir / _CALIBRATION) as file:
        np.savez(file, allow_pickle=False, recipe=_recipe_digest(recipe), **calibration)
    compile_model(recipe_path, out_dir)


def compile_model(recipe_path: Path, out_dir: Path) -> None:
    recipe = load_recipe(recipe_path)
    check_outputs(out_dir)
    if not _is_finished(recipe, out_dir):
        raise PedcueError(f"{out_dir}: no finished run of {recipe_path}; run `fit` first")
    weights.load_weights(network := StreetNet(recipe.training.network), out_dir / weights.FILE_NAME)
    with np.load(out_dir / _CALIBRATION) as calibration:
        write_tflite(network.eval(), recipe.export, calibration, out_dir / MODEL)
    click.echo(f"{out_dir / MODEL}: {load_detector(out_dir / MODEL, 1).describe()}")


def check_outputs(out_dir: Path) -> None:
    """Refuses to overwrite others' files. Ours are recognised by the name of a tensor in them."""
    check_replaceable(out_dir / MODEL, MODEL_MARK)
    check_replaceable(out_dir / "detector_float.tflite", MODEL_MARK)
    check_replaceable(out_dir / weights.FILE_NAME, r"ground\.context\.")


def calibration_images(dataset: StreetDataset, recipe: DetectorRecipe) -> dict[str, Image]:
    """A band is several crops side by side, so that each image reaches every tensor's extremes."""
    planner, rng = (
        CropPlanner(dataset, recipe.training.street_share),
        np.random.default_rng(recipe.seed),
    )
    renderer, count = CropRenderer(dataset.cutouts, CPU), recipe.export.calibration_images

    def crops(is_near: bool, count: int) -> Image:
        return renderer.batch(
            [planner.crop(is_near, rng) for _ in range(count)], rng
        ).images.numpy()

    bands = np.concatenate([crops(False, count) for _ in range(_CROPS_A_BAND)], axis=2)
    return {"whole": crops(True, count), "band": bands}


def _recipe_digest(recipe: DetectorRecipe) -> str:
    """Leaves out `steps`, which may be raised to train further, and the stages after training."""
    return digest([recipe.data, replace(recipe.training, steps=0), recipe.seed])


def _is_finished(recipe: DetectorRecipe, out_dir: Path) -> bool:
    if not all((out_dir / name).exists() for name in (weights.FILE_NAME, _CALIBRATION)):
        return False
    with np.load(out_dir / _CALIBRATION) as stored:
        return "recipe" in stored and stored["recipe"].item() == _recipe_digest(recipe)


def _first_weights(recipe: DetectorRecipe, origin: Path) -> Path | None:
    plan = recipe.training
    if plan.start_from == "default":
        return weights.default_weights(plan.network)
    return resolve(plan.start_from, origin) if plan.start_from else None


def _start(network: StreetNet, recipe: DetectorRecipe, origin: Path, examples: Image) -> None:
    plan, rng = recipe.training, np.random.default_rng(recipe.seed)

    def images_at(step: int) -> Tensor:
        places = rng.integers(np.subtract(examples.shape[:3], (0, 96, 96)), size=(12, 3))
        return normalised([examples[row, y : y + 96, x : x + 96] for row, y, x in places])

    if path := _first_weights(recipe, origin):
        weights.load_weights(network, path)
    elif plan.backbone:
        network.backbone.download(plan.backbone, images_at, origin)
