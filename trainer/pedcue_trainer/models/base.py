"""What every estimator of crops shares: scikit-learn's conventions, and checkpoints."""

import dataclasses
import functools
import logging
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from pedcue.errors import PedcueError
from pedcue.forest import Axis, CropFrontEnd, Crops, Forest
from pedcue.forest.backbone import Backbone
from pedcue.forest.front import Channels
from pedcue.geometry.angles import wrap_deg
from pedcue.records import Floats
from pedcue.storage.files import replacing, write_whole
from pedcue_trainer.data.digests import digest
from pedcue_trainer.export.crpf import Trees, write_crpf
from pedcue_trainer.models import pictures
from pedcue_trainer.models.deploying import why_not_deployable
from pedcue_trainer.models.targets import Axes, Target, as_values, read_targets

log = logging.getLogger(__name__)

Arrays = dict[str, NDArray[Any]]
Count = Annotated[int, Meta(ge=1)]
Features = NDArray[np.uint8]
"""[N, rows, columns, channels], from the runtime's own front end or backbone."""

_CROPS_AT_ONCE = 2048
_CHECKED_ELSEWHERE = ("axis", "random_state", "backbone", "memory")


class NoCompiledForm(PedcueError):
    """The model is one that only the trainer can run."""


@dataclass(repr=False, eq=False, kw_only=True)
class CropModel(BaseEstimator):  # type: ignore[misc]
    """Learns classes or angles from pictures. docs/guides/research.md says what `X` and `y` may be.

    What is learned of an axis lies in `parts_` as plain arrays, so a checkpoint needs no pickle.
    With several axes, each has an estimator of its own in `estimators_`.
    """

    channels: Channels = "pixels"
    cell_px: int = 1
    axis: Axes = None
    random_state: Any = 0
    """A seed, a RandomState or None."""

    def fit(self, X: ArrayLike, y: ArrayLike, checkpoint: str | Path | None = None) -> Self:
        """With a `checkpoint` folder, the same call goes on from the parts that are there."""
        self.check_parameters()
        self.__dict__.pop("n_features_in_", None)
        given, targets = self._pictures(X, is_training=True), read_targets(y, self.axis)
        if len(given) != len(targets[0].histograms):
            raise ValueError(f"{len(given)} crops but {len(targets[0].histograms)} labels")
        if len(given) < 2 or min(each.axis.bins for each in targets) < 2:
            raise ValueError("nothing can be learned from 1 sample, or from 1 class")
        labels = {each.axis: each.histograms for each in targets}
        if why := why_not_deployable(labels, self.why_not_compiled()):
            _say_once(f"This {type(self).__name__} cannot run on a unit: {why}.")

        folder, front = Path(checkpoint) if checkpoint else None, self._front_end_for(given)
        self.levels_ = pictures.unusual_levels(given)
        crops = pictures.as_crops(given, self.levels_, front)
        if folder:
            self._claim(folder, crops, targets)
        backbone, features, histograms = self._training_channels(front, crops, targets, folder)
        self.estimators_ = [clone(self) for _ in targets] if len(targets) > 1 else []
        self.front_, self.backbone_ = front, backbone
        for estimator, target, wanted in zip(self._learners, targets, histograms, strict=True):
            own = folder / target.axis.name if folder and self.estimators_ else folder
            estimator._begin(front, target.axis, own)
            if target.axis.kind == "class":
                estimator.classes_ = target.classes
            estimator._learn_anyhow(features, wanted)
        return self

    def restore(self, crop_shape: tuple[int, ...], checkpoint: Path | None) -> Self:
        """Takes up the parts in a checkpoint folder, with no training. `axis` must be an Axis."""
        assert isinstance(self.axis, Axis)
        front = CropFrontEnd(crop_shape[0], crop_shape[1], self.channels, self.cell_px)
        self._begin(front, self.axis, checkpoint)
        self.classes_, self.levels_ = np.array(self.axis.classes), None
        self.estimators_, self.backbone_ = [], None
        return self

    def predict_proba(self, X: ArrayLike) -> Any:
        """[N, bins] from the float model; a list of those if there are several axes."""
        answers = self._answers(X)
        return answers if self.estimators_ else answers[0]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """[N], or [N, axes] if there are several."""
        columns = self._columns(X)
        return np.column_stack(columns) if self.estimators_ else columns[0]

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Accuracy for classes; for angles the mean absolute error over all axes, negated."""
        columns, scores = self._columns(X), []
        check_consistent_length(columns[0], y := np.asarray(y))
        if not self.estimators_ and y.shape[1:] == (self.axis_.bins,):
            y = self._values(y)
        truths = y.reshape(len(y), len(columns)).T
        for estimator, found, truth in zip(self._learners, columns, truths, strict=True):
            if (kind := estimator.axis_.kind) == "class":
                scores.append(
                    np.mean(found == (truth.astype(str) if found.dtype.kind == "U" else truth))
                )
            else:
                error = found - as_values(truth)
                scores.append(-np.abs(wrap_deg(error) if kind == "circular" else error).mean())
        return float(np.mean(scores))

    def compile(self) -> Forest:
        """The int8 model, as the runtime would load it."""
        check_is_fitted(self)
        trees = {each.axis_: each.export() for each in self._learners}
        return Forest(write_crpf(self.front_, trees, backbone=self.backbone_))

    def why_not_compiled(self) -> str | None:
        """None if it has a compiled form."""
        return None

    def export(self) -> Trees:
        """The quantised trees."""
        raise NoCompiledForm(self.why_not_compiled())

    def __sklearn_tags__(self) -> Tags:
        """Says if it is a classifier, so that cross-validation keeps the classes in each fold."""
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.target_tags.required = True
        # Each crop is normalised by itself, so scikit-learn's two-feature test data scores poorly.
        if self.axis is None or getattr(self.axis, "kind", None) == "class":
            tags.estimator_type, tags.classifier_tags = (
                "classifier",
                ClassifierTags(poor_score=True),
            )
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags(poor_score=True)
        return tags

    def learn(self, features: Features, targets: Floats) -> None:
        """`fit`, for a caller that has called `restore` and has the channels already."""
        raise NotImplementedError

    def answer(self, features: Features) -> Floats:
        """`predict_proba`, for a caller that has the channels already."""
        raise NotImplementedError

    def check_parameters(self) -> None:
        """Raises ValueError for a parameter that is out of range, or does not fit another."""
        kinds = get_type_hints(type(self), include_extras=True)
        for name in {each.name for each in dataclasses.fields(self)}.difference(_CHECKED_ELSEWHERE):
            try:
                msgspec.convert(np.asarray(getattr(self, name)).tolist(), kinds[name])
            except msgspec.ValidationError as error:
                raise ValueError(f"{name} = {getattr(self, name)!r}: {error}") from None

    @property
    def _learners(self) -> list["CropModel"]:
        return self.estimators_ or [self]

    def _pictures(self, X: ArrayLike, *, is_training: bool) -> pictures.Pictures:
        """Pictures may change their size from call to call, but rows must keep their length."""
        if getattr(X, "shape", ())[2:] == (3,):
            raise ValueError("X must be several pictures, and this is one in RGB: give [X]")
        if pictures.is_flat(X):
            X = validate_data(self, X, reset=is_training)
        return pictures.as_pictures(X)

    def _claim(self, checkpoint: Path, crops: Crops, targets: list[Target]) -> None:
        """Refuses the folder of another fit, whose parts would be taken for this one's."""
        parameters = [*map(pickle.dumps, self.get_params(deep=False).values())]
        name = digest([crops, parameters, [target.histograms for target in targets]])
        mark = checkpoint / "fit.digest"
        if mark.exists() and mark.read_text() != name:
            raise ValueError(
                f"{checkpoint}: holds a fit to other data or parameters; choose another checkpoint"
            )
        checkpoint.mkdir(parents=True, exist_ok=True)
        write_whole(mark, name.encode())

    def _front_end_for(self, given: pictures.Pictures) -> CropFrontEnd:
        return pictures.front_end_for(given, self.channels, self.cell_px)

    def _training_channels(
        self, front: CropFrontEnd, crops: Crops, targets: list[Target], checkpoint: Path | None
    ) -> tuple[Backbone | None, Features, list[Floats]]:
        return None, front.features(crops), [each.histograms for each in targets]

    def _learn_anyhow(self, features: Features, targets: Floats) -> None:
        """Like `learn`, but warns where that would raise, as scikit-learn's estimators do."""
        self.learn(features, targets)

    def _begin(self, front: CropFrontEnd, axis: Axis, checkpoint: Path | None) -> None:
        self.front_, self.axis_, self.checkpoint_ = front, axis, checkpoint
        self.seed_ = self._seed()
        saved = sorted(checkpoint.glob("*.npz")) if checkpoint else []
        self.parts_: dict[str, Arrays] = {path.stem: dict(np.load(path)) for path in saved}

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(1 << 31))

    def _answers(self, X: ArrayLike) -> list[Floats]:
        check_is_fitted(self)
        given, batches = self._pictures(X, is_training=False), []
        for first in range(0, len(given), _CROPS_AT_ONCE):
            crops = pictures.as_crops(
                given[first : first + _CROPS_AT_ONCE], self.levels_, self.front_
            )
            features = (self.backbone_ or self.front_).features(crops)
            batches.append([each.answer(features) for each in self._learners])
        return [np.vstack(each) for each in zip(*batches, strict=True)]

    def _columns(self, X: ArrayLike) -> list[NDArray[Any]]:
        pairs = zip(self._answers(X), self._learners, strict=True)
        return [estimator._values(shares) for shares, estimator in pairs]

    def _values(self, histograms: Floats) -> NDArray[Any]:
        if self.axis_.kind == "class":
            return self.classes_[histograms.argmax(axis=1)]
        return self.axis_.values(histograms)

    def _part(self, name: str, learn: Callable[[np.random.Generator], Arrays]) -> Arrays:
        """Learns a part unless it is there. Each has its own seed, so resuming changes nothing."""
        if name not in self.parts_:
            self.parts_[name] = learn(np.random.default_rng([self.seed_, *name.encode()]))
            if self.checkpoint_:
                self.checkpoint_.mkdir(parents=True, exist_ok=True)
                with replacing(self.checkpoint_ / f"{name}.npz") as file:
                    np.savez_compressed(file, allow_pickle=False, **self.parts_[name])
        return self.parts_[name]


@functools.cache
def _say_once(text: str) -> None:
    """Says it only once, since a search fits a model many times."""
    log.warning(text)
