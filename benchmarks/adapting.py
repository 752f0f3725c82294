"""Adapts the default models to sets that they never saw, and scores them before and after."""

import csv
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pedcue import Forest, default_bundle
from pedcue.sources.images import list_images
from pedcue.system import board
from pedcue_trainer.data import kitti
from pedcue_trainer.data.dataset import load_dataset
from pedcue_trainer.data.paths import shared_root
from pedcue_trainer.evaluate.orientation import single_crop_scores
from pedcue_trainer.evaluate.scores import score_axis
from pedcue_trainer.recipes.schema import load_recipe

DATA = shared_root() / "data"
HALVES = "[split]\ntest_share = 0.5\nfold = {}\n"


def manifest(path, rows, use="train"):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return f'[[data]]\nformat = "manifest"\npath = "{path}"\nuse = "{use}"\n'


def kitti_recipes(folder):
    seen = kitti.read_sequence(DATA / "kitti")
    images = list_images(seen.images)
    rows = [
        [images[seen.frames[i]], seen.view_yaw_deg[i], seen.ids[i], *seen.boxes[i]]
        for i in np.flatnonzero(~seen.occluded)
    ]
    heading = ["image", "yaw_deg", "person", "left", "top", "right", "bottom"]
    return [manifest(folder / "a.csv", [heading, *rows]) + HALVES.format(n) for n in (0, 1)]


def jaad_recipes(folder):
    data = f'[[data]]\nformat = "jaad"\npath = "{DATA / "jaad"}"\nsplit = "test"\nevery = 4\n'
    return [data + HALVES.format(fold) for fold in (0, 1)]


def hiit_recipes(folder):
    def some(use, count):
        views = sorted((DATA / "hiit3" / use).iterdir())
        rows = [(path, view.name) for view in views for path in sorted(view.iterdir())]
        return manifest(
            folder / f"{use}.csv", [("image", "class"), *rows[:: len(rows) // count]], use
        )

    return [some("train", 300) + some("test", 1500)]


def adapt(name, part, recipes):
    default = Forest.load(default_bundle() / f"{part}.crpf")
    scored, on_voc, crops, took_s = [], [], [], []
    with TemporaryDirectory() as folder:
        for text in recipes(Path(folder)):
            path, began_s = Path(folder, "recipe.toml"), os.times().elapsed
            path.write_text(f'kind = "crpforest"\npart = "{part}"\nstart_from = "default"\n{text}')
            fit = [Path(sys.executable).with_name("pedcue-train"), "fit", path, "--out", folder]
            subprocess.run(fit, check=True, capture_output=True)
            took_s.append(os.times().elapsed - began_s)
            models = default, Forest.load(Path(folder, f"{part}.crpf"))
            train, _, test = load_dataset(load_recipe(path), path, cache=Path(folder, "cache"))
            shown = np.stack([sample.crop for sample in test])
            scored.append([score_axis(m.axes[0], m.predict(shown)[0], test) for m in models])
            crops.append(sum("yaw" in sample.labels for sample in train))
            if part == "body":
                voc = DATA / "voc_people/labels.csv"
                on_voc.append([single_crop_scores(voc, m, False).right.mean() for m in models])
    right, error = (
        [np.concatenate([getattr(fold[i], figure) for fold in scored]) for i in (0, 1)]
        for figure in ("right", "error")
    )
    print(
        f"{name}, {part}: {crops} crops, {max(took_s):.0f} s; "
        f"right {right[0].mean():.1%} -> {right[1].mean():.1%}, "
        f"median error {np.median(error[0]):.0f} -> {np.median(error[1]):.0f} degrees"
        + ("; VOC {:.1%} -> {:.1%}".format(*np.mean(on_voc, axis=0)) if on_voc else "")
    )


if __name__ == "__main__":
    print(board.name())
    adapt("KITTI", "body", kitti_recipes)
    adapt("JAAD's test clips", "body", jaad_recipes)
    adapt("HIIT", "head", hiit_recipes)
    print(f"At most {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MB")
