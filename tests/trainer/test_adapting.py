"""`start_from`, and what a report says of the result."""

import numpy as np
import pytest
from click.testing import CliRunner

from pedcue import Forest, default_bundle
from pedcue.forest import Axis
from pedcue.geometry.angles import VIEWS
from pedcue_trainer.cli import group
from pedcue_trainer.data.samples import CropSample, view_label
from pedcue_trainer.evaluate.baselines import chance_scores, verdict
from pedcue_trainer.evaluate.scores import score_axis
from pedcue_trainer.export.merge import merge_forests, tree_counts
from support.drawn_people import RECIPE, write_folders
from support.rig import street

DATA = '[[data]]\nformat = "folders"\npath = "crops"\n'
# The place of a mark is all that tells these views apart, so it must not be shifted far.
QUICK = "[augment]\ncrops = 600\nshift = 0.05\n[model]\nsteps = 60\nweight_decay = 0.1\n"


def train(*arguments):
    return CliRunner().invoke(group, [str(each) for each in arguments], catch_exceptions=False)


def recipe(folder, part, start_from="default", rest=QUICK):
    path = folder / f"{part}.toml"
    path.write_text(
        f'kind = "crpforest"\npart = "{part}"\nstart_from = "{start_from}"\n{rest}{DATA}'
    )
    return path


def answers(forest):
    boxes = np.float32([[x, 250, x + 80, 450] for x in range(0, 1200, 60)])
    return forest.histograms(forest.front.crops(street(1280, 720), boxes))


@pytest.fixture
def project(tmp_path):
    write_folders(tmp_path / "crops")
    return tmp_path


def test_both_parts_learn_the_new_crops_keep_their_other_answers_and_have_a_report_each(project):
    for part in ("body", "head"):
        adapting = recipe(project, part, rest=QUICK + "trees = 2\n")
        assert train("fit", adapting, "--out", project / "run").exit_code == 0
        output = train("evaluate", project / f"{part}.toml", "--out", project / "run").output
        assert "yaw: Better than the default model" in output
        paths = default_bundle() / f"{part}.crpf", project / f"run/{part}.crpf"
        (yaw_trees, *others), trees = (tree_counts(path.read_bytes()) for path in paths)
        assert trees == [yaw_trees + 2, *others]
        before, after = (answers(Forest.load(path)) for path in paths)
        assert (after.pop("yaw") > before.pop("yaw") / 2 - 1e-3).all()
        np.testing.assert_equal(after, before)
        assert "presence" in after
    assert len(list(project.glob("run/*-report.html"))) == 2


def test_labels_that_changed_since_fit_are_named_but_not_ones_that_were_only_saved(tmp_path):
    rows = [("image,class,person",), *write_folders(tmp_path / "crops")]
    (table := tmp_path / "crops/labels.csv").write_text(text := "\n".join(map(",".join, rows)))
    (mine := tmp_path / "mine.toml").write_text(
        RECIPE + '[[data]]\nformat = "manifest"\npath = "crops/labels.csv"\n'
    )
    assert train("fit", mine, "--out", tmp_path / "run").exit_code == 0
    for saved, named in ((text, False), (text.replace(",left,", ",right,", 1), True)):
        table.write_text(saved)
        output = train("evaluate", mine, "--out", tmp_path / "run").output
        assert ("labels.csv has changed since `fit`" in output) == named


@pytest.mark.parametrize("name", ["body", "head", "finder"])
def test_a_forest_merged_with_itself_answers_as_before(name):
    data = (default_bundle() / f"{name}.crpf").read_bytes()
    before, after = answers(Forest(data)), answers(Forest(merge_forests(data, data)))
    for axis, probabilities in before.items():
        np.testing.assert_allclose(after[axis], probabilities, atol=1e-6)


def test_ones_own_model_can_be_started_from_but_not_replaced(project):
    (project / "first.toml").write_text(RECIPE + DATA)
    train("fit", project / "first.toml", "--out", project / "first")
    again = recipe(project, "body", "first/body.crpf")
    assert "the model to start from" in train("fit", again, "--out", project / "first").output
    train("fit", again, "--out", project / "second")
    assert tree_counts((project / "second/body.crpf").read_bytes()) == [3]


@pytest.mark.parametrize(
    ("part", "start_from", "rest", "cause"),
    [
        ("body", "default", "[input]\nheight_px = 50\n", "leave out [input]"),
        ("finder", "default", "", "a body or head"),
        ("head", default_bundle() / "finder.crpf", "", "with a yaw axis"),
        ("body", "absent.crpf", "", "does not exist"),
        ("body", "default", "model = 3\n", "model"),
    ],
)
def test_a_mistake_is_refused_by_name(project, part, start_from, rest, cause):
    result = train("fit", recipe(project, part, start_from, rest), "--out", project / "run")
    assert result.exit_code == 1 and cause in result.output


@pytest.mark.parametrize(
    ("own_right", "default_right", "said"),
    [
        (38, 25, "Better than the default model."),
        (25, 38, "WORSE than the default model."),
        (29, 30, "WORSE than the default model, though with 40 test people that may be luck."),
        (30, 30, "No better than the default model."),
        (10, 30, "NO BETTER THAN CHANCE. Do not use this model."),
    ],
)
def test_the_verdict_is_plain(own_right, default_right, said):
    axis = Axis("yaw", "circular", 4, 0, 90)
    labels = [{"yaw": view_label(VIEWS[n % 4])} for n in range(40)]
    samples = [CropSample("", str(n), each, 100, None, None, None) for n, each in enumerate(labels)]

    def scores(right):
        return score_axis(axis, np.eye(4)[[(n + (n >= right)) % 4 for n in range(40)]], samples)

    assert verdict(scores(own_right), scores(default_right), chance_scores(axis, samples)) == said
