"""`MindClassifier`: ANN-MIND as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from gapless.api.inputs import checked_input, checked_run
from gapless.base.errors import InputError
from gapless.base.tiling import LARGEST_SIDE
from gapless.classifiers.network import Classifier, ClassifierSettings
from gapless.model import Data, fit_codec


class MindClassifier(ClassifierMixin, BaseEstimator):
    """A network that trains and predicts on a table, or on images, with gaps: it drops the missing inputs.

    Parameters
    ----------
    network : "shallow" (one hidden layer), "deep" (four), or for images "conv".
    hidden : Units in the first hidden layer.
    epochs : Passes over the data; a small table gets enough for 150 steps.
    dropout : The share of observed inputs that training drops as well (for "conv", of the last features).
    mask, rescale : Extensions of the published layer; see `gapless.MindInput`.
    random_state, effort, device, verbose : As for `gapless.Imputer`.
    """

    def __init__(
        self,
        network: str = "shallow",
        *,
        hidden: int = 784,
        epochs: float = 12,
        dropout: float = 0.2,
        mask: bool = False,
        rescale: bool = False,
        random_state: int | np.random.RandomState | None = 0,
        effort: float = 1.0,
        device: str = "auto",
        verbose: bool = False,
    ) -> None:
        self.network = network
        self.hidden = hidden
        self.epochs = epochs
        self.dropout = dropout
        self.mask = mask
        self.rescale = rescale
        self.random_state = random_state
        self.effort = effort
        self.device = device
        self.verbose = verbose

    def fit(self, X: Data, y: Any) -> Self:
        data = checked_input(self, X, fitting=True)
        y = column_or_1d(y, warn=True)
        check_consistent_length(data, y)
        if pd.isna(y).any():
            raise InputError("y contains NaN; leave out the rows without a label")
        check_classification_targets(y)
        settings = ClassifierSettings.check({name: getattr(self, name) for name in ClassifierSettings.model_fields})
        run = checked_run(self.random_state, self.device, self.effort, self.verbose)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.codec_ = fit_codec(data)
        if self.codec_.kind == "tiles":
            raise InputError(f"images to classify must share one size, of {LARGEST_SIDE} pixels a side at most")
        self.classifier_ = Classifier(self.codec_.layout, len(self.classes_), settings, run).fit(
            self.codec_.encode(data), labels
        )
        return self

    def predict_proba(self, X: Data) -> np.ndarray:
        check_is_fitted(self, "classifier_")
        return self.classifier_.probabilities(self.codec_.encode(checked_input(self, X, fitting=False)))

    def predict(self, X: Data) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
