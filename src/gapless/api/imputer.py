"""`Imputer`: every method as one scikit-learn transformer, for frames, arrays and images."""

import itertools
import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gapless.api.inputs import checked_input, checked_run, remember_columns
from gapless.base.errors import InputError
from gapless.codecs.table.columns import Passed
from gapless.codecs.table.frames import FrameCodec
from gapless.model import Data, Model


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills the gaps of a table, or of images shaped (n, h, w) or (n, h, w, c). NaN marks a gap.

    Parameters
    ----------
    method : "auto", "knn", "mice", "mean", "dae", "wae"; for tables "miceforest"; for images "unet", "ce".
    random_state : The seed. None gives another result each time.
    exclude : Names or positions of columns that are passed through, and are no input.
    effort : Multiplies the length of all training.
    settings : The method's own, such as ``{"k": 3}``; the keys are those of its section in params.yaml.
    device : "auto", "cpu" or "cuda".
    verbose : Show progress bars during long steps.
    """

    def __init__(
        self,
        method: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        *,
        exclude: Sequence[Hashable] = (),
        effort: float = 1.0,
        settings: dict[str, Any] | None = None,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.random_state = random_state
        self.exclude = exclude
        self.effort = effort
        self.settings = settings
        self.device = device
        self.verbose = verbose

    def fit(self, X: Data, y: object = None) -> Self:
        """Learn from X, which may be complete or have gaps. y is ignored."""
        data = checked_input(self, X, fitting=True)
        run = checked_run(self.random_state, self.device, self.effort, self.verbose)
        exclude = [self.exclude] if isinstance(self.exclude, str) else list(self.exclude)
        self.model_ = Model.fit(self.method, data, run, self.settings, exclude)
        return self

    def transform(self, X: Data) -> Data:
        """A copy of X with its gaps filled; everything else, dtypes and index included, is kept."""
        check_is_fitted(self)
        return self._warn_of_gaps(self.model_.fill(checked_input(self, X, fitting=False)))

    def sample(self, X: Data, n: int = 5) -> list[Data]:
        """n completed copies of X for multiple imputation; see `gapless.pool`."""
        check_is_fitted(self)
        if not isinstance(n, int | np.integer) or n < 1:
            raise InputError(f"n is {n!r}; allowed: a whole number from 1")
        copies = list(itertools.islice(self.model_.draws(checked_input(self, X, fitting=False)), n))
        self._warn_of_gaps(copies[0])
        return copies

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write arrays and JSON, from which `load` runs no code. Warns if they hold rows of the data."""
        check_is_fitted(self)
        self.model_.save(Path(path), overwrite)
        if self.model_.rows_held:
            warnings.warn(self.model_.privacy_note(Path(path)), stacklevel=2)

    @classmethod
    def load(cls, path: str | Path, device: str = "auto") -> Self:
        model = Model.load(Path(path), checked_run(0, device, 1, False).device)
        settings, run = model.method.settings.model_dump(exclude_defaults=True), model.method.run
        imputer = cls(model.name, run.seed, effort=run.effort, settings=settings or None, device=device)
        imputer.model_ = model
        if isinstance(codec := model.codec, FrameCodec):
            excluded = [place for place, column in enumerate(codec.columns) if column == Passed(reason="excluded")]
            imputer.exclude = [place if codec.unnamed else codec.names[place] for place in excluded] or ()
            remember_columns(imputer, range(len(codec.names)) if codec.unnamed else codec.names)
        return imputer

    def _warn_of_gaps(self, filled: Data) -> Data:
        if isinstance(codec := self.model_.codec, FrameCodec):
            for name, reason in codec.left_alone(filled):
                if reason != "excluded":
                    warnings.warn(f"column {name!r} keeps its gaps: it is {reason}", stacklevel=4)
        return filled

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
