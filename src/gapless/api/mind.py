"""`MindClassifier` and `MindRegressor`: networks that learn from rows with gaps, as scikit-learn estimators."""

from abc import ABC, abstractmethod
from typing import Any, Self, cast, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from gapless.api.inputs import checked_input, checked_run
from gapless.base.errors import InputError
from gapless.base.tiling import LARGEST_SIDE
from gapless.predictors.architectures import Layer, PredictorSettings
from gapless.predictors.network import Predictor, Recipe
from gapless.schema.codecs import Data, fit_codec

PARAMETERS = """

    Parameters
    ----------
    network : {"shallow", "deep", "conv"}
        One hidden layer, four, or for images a convolutional network.
    layer : {"mind", "neumiss"}
        The input layer. "mind" drops the missing inputs, as ANN-MIND does. "neumiss" learns to fill them.
    hidden : int
        Units in the first hidden layer.
    epochs : float
        The most passes over the data. A small table gets enough for 150 steps.
    dropout : float or None
        The share of observed inputs that training drops as well; for "conv", of the last features.
        By default it is 0.2 for classes, and 0 for a number.
    mask : bool
        Whether the network is also told which inputs are missing.
    rescale : bool
        Whether the "mind" layer divides each row by its observed share.
    early_stopping : bool
        Whether rows are held out to stop the training and to calibrate the probabilities. A small table gets five
        networks, each of which holds out a fifth, and their predictions are averaged.
    random_state, effort, device, verbose
        As for `gapless.Imputer`.
    """
CLASS_WEIGHT = """class_weight : dict, "balanced" or None
        Each class's weight, as in scikit-learn. The probabilities are then calibrated for the weighted rows.
    """
EXAMPLE = """
    Examples
    --------
    >>> import pandas as pd, gapless
    >>> X = pd.read_csv("data/sample/pima.csv")
    >>> y = X.pop("{target}")
    >>> gapless.{name}().fit(X[:600], y[:600]).score(X[600:], y[600:]) > {least}
    True
    """


class _Mind(BaseEstimator, ABC):
    def __init__(
        self,
        network: str = "shallow",
        *,
        layer: str = "neumiss",
        hidden: int = 784,
        epochs: float = 12,
        dropout: float | None = None,
        mask: bool = True,
        rescale: bool = False,
        early_stopping: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        effort: float = 1.0,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.network = network
        self.layer = layer
        self.hidden = hidden
        self.epochs = epochs
        self.dropout = dropout
        self.mask = mask
        self.rescale = rescale
        self.early_stopping = early_stopping
        self.random_state = random_state
        self.effort = effort
        self.device = device
        self.verbose = verbose

    def fit(self, X: Data, y: Any, sample_weight: Any = None) -> Self:
        """Each row counts in the loss by its `sample_weight`. A row of weight 0 is left out."""
        data = checked_input(self, X, fitting=True)
        y = column_or_1d(y, warn=True)
        check_consistent_length(data, y)
        if pd.isna(y).any():
            raise InputError("y contains NaN; leave out the rows without a target")
        targets, classes = self._targets(y)
        weights = self._weights(y, sample_weight)
        if self.layer not in get_args(Layer):
            raise InputError(f"layer is {self.layer!r}; allowed: {', '.join(get_args(Layer))}")
        if not weights.all():
            kept = np.flatnonzero(weights)
            data, targets, weights = _safe_indexing(data, kept), targets[kept], weights[kept]
        settings = PredictorSettings.check({name: getattr(self, name) for name in PredictorSettings.model_fields})
        run = checked_run(self.random_state, self.device, self.effort, self.verbose)
        self.codec_ = fit_codec(data)
        if self.codec_.kind == "tiles":
            raise InputError(f"the images must share one size, of {LARGEST_SIDE} pixels a side at most")
        recipe = Recipe(cast(Layer, self.layer), smoothing=0, early_stopping=bool(self.early_stopping))
        self.predictor_ = Predictor(self.codec_.layout, classes, settings, run, recipe)
        self.predictor_.fit(self.codec_.encode(data), targets, weights=weights)
        return self

    def _weights(self, y: np.ndarray, sample_weight: Any) -> np.ndarray:
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != y.shape or not np.isfinite(weights).all() or weights.min() < 0:
            raise InputError(f"sample_weight must hold a finite number of 0 or more for each of the {len(y):,} rows")
        if class_weight := getattr(self, "class_weight", None):
            weights = weights * compute_sample_weight(class_weight, y)
        if not weights.any():
            raise InputError("all weights are zero, so there is no row to learn from")
        return weights

    @abstractmethod
    def _targets(self, y: np.ndarray) -> tuple[np.ndarray, int]:
        """y as `Predictor` takes it, and its number of classes."""

    def _encode(self, X: Data) -> np.ndarray:
        check_is_fitted(self, "predictor_")
        return self.codec_.encode(checked_input(self, X, fitting=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class MindClassifier(ClassifierMixin, _Mind):
    __doc__ = "A network that predicts a class from a table, or images, with gaps." + PARAMETERS + CLASS_WEIGHT
    __doc__ += EXAMPLE.format(name="MindClassifier", target="diabetes", least=0.7)

    def __init__(
        self,
        network: str = "shallow",
        *,
        layer: str = "neumiss",
        hidden: int = 784,
        epochs: float = 12,
        dropout: float | None = None,
        mask: bool = True,
        rescale: bool = False,
        early_stopping: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        effort: float = 1.0,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        # scikit-learn reads an estimator's parameters from its own signature.
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def _targets(self, y: np.ndarray) -> tuple[np.ndarray, int]:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return labels, len(self.classes_)

    def predict_proba(self, X: Data) -> np.ndarray:
        """Each row's probability of each class, in the order of ``classes_``."""
        x = self._encode(X)
        return self.predictor_.probabilities(x)

    def predict(self, X: Data) -> np.ndarray:
        """Each row's likeliest class."""
        x = self._encode(X)
        return self.classes_[self.predictor_.predict(x)]


class MindRegressor(RegressorMixin, _Mind):
    __doc__ = "A network that predicts a number from a table, or images, with gaps." + PARAMETERS
    __doc__ += EXAMPLE.format(name="MindRegressor", target="age", least=0.2)

    def _targets(self, y: np.ndarray) -> tuple[np.ndarray, int]:
        try:
            return check_array(y, dtype=float, ensure_2d=False, input_name="y"), 0
        except (ValueError, TypeError) as error:
            raise InputError(f"y must hold finite numbers: {str(error).splitlines()[0]}") from error

    def predict(self, X: Data) -> np.ndarray:
        """Each row's expected target."""
        x = self._encode(X)
        return self.predictor_.predict(x)
