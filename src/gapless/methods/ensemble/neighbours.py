"""Fill a gap from the most similar rows: attention-weighted nearest neighbours.

This is Nadaraya-Watson kernel regression over a row's nearest donors, with a kernel that is learnt:

    prediction[j] = Σₖ softmax(a(x, vₖ))ₖ vₖ[j]        over the donors vₖ that `donor_search` finds

`attention` has the network a. It is trained on masked examples: donors that stand in as rows to fill, with more of
their cells hidden. Source: Dive into Deep Learning, "Attention Pooling: Nadaraya-Watson Kernel Regression".
"""

import numpy as np

from gapless.base.threads import slices, thread_map
from gapless.methods.base import State
from gapless.methods.ensemble.attention import Attention, DonorValues
from gapless.methods.ensemble.donor_search import NEIGHBOURS, DonorSearch
from gapless.methods.ensemble.kfac import Schedule, descend
from gapless.methods.ensemble.learner import Donors, Learner, Needs, Query, Training
from gapless.schema.layout import Layout

HIDDEN_SHARE = 0.15  # of an example's cells; tuned
# These bound the time: the examples hold about this many cells, within these numbers of rows.
EXAMPLE_CELLS, FEWEST_EXAMPLES, MOST_EXAMPLES = 300_000, 1_000, 12_000
MOST_MASKS = 8  # of one donor; tuned
SCHEDULE = Schedule(epochs=3, batch=128, rate=0.004, decay=1)  # tuned
BATCH_VALUES = 2**17  # neighbours' values at a time, so that the work stays in the processor's cache


class Neighbours(Learner):
    name = "neighbours"
    needs = Needs.GAUSSIAN

    def __init__(self, layout: Layout, state: State, donors: Donors | None) -> None:
        super().__init__(layout, state, donors)
        assert donors
        self.attention = Attention(layout, state)
        self.search = DonorSearch(layout, donors.completed)
        self.donors = DonorValues.of(donors.observed, donors.completed)

    @classmethod
    def fit(cls, training: Training) -> State:
        """The Gaussian completes the donors, and is the fallback. The network would look better as one than it is,
        since it has seen these cells."""
        layout, observed, gaussian = training.layout, training.x, training.gaussian
        assert gaussian
        rng, (rows, columns) = training.run.rng("lessons"), observed.shape
        completed = layout.collapse(gaussian.fill(layout.one_hot(observed)).astype(np.float32))
        completed = np.where(np.isnan(observed), completed, observed)

        count = min(MOST_MASKS * rows, np.clip(EXAMPLE_CELLS // columns, FEWEST_EXAMPLES, MOST_EXAMPLES))
        own = np.resize(np.arange(rows), count)
        hidden = rng.random((count, columns)) < HIDDEN_SHARE
        x, truth = np.where(hidden, np.nan, observed[own]), np.where(hidden, observed[own], np.nan)
        fallback = _at_the_truth(layout, gaussian.fill(layout.one_hot(x)), truth)
        examples = x, truth, fallback, DonorSearch(layout, completed)(x, own)

        attention, donors = Attention.untrained(layout, rng), DonorValues.of(observed, completed)

        def backward(batch: np.ndarray) -> tuple[float, dict[str, tuple[np.ndarray, np.ndarray]]]:
            return attention.backward(donors, *(each[batch] for each in examples))

        descend(attention.weights, backward, count, SCHEDULE, training.run)
        return attention.weights

    def predict(self, query: Query) -> np.ndarray:
        """Where no donor is near, the learner before this one takes over."""
        x, fallback = query.x, next(reversed(query.predictions.values()))
        near = self.search(x, query.own)
        batches = slices(len(x), BATCH_VALUES // (NEIGHBOURS * x.shape[1]))
        parts = thread_map(lambda part: self.attention(x[part], near[part], fallback[part], self.donors), batches)
        one_hot, query.wide_levels, query.dispersion, query.imputed_weight = map(
            np.concatenate, zip(*parts, strict=True)
        )
        if query.wants_donated:
            donated = thread_map(lambda part: self.attention.donated(x[part], near[part], self.donors), batches)
            values, weights = map(np.concatenate, zip(*donated, strict=True))
            query.donated = values, weights
        return one_hot


def _at_the_truth(layout: Layout, one_hot: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each column: a number's prediction, or the probability of a category's true level."""
    level = np.nan_to_num(truth * layout.categorical).astype(int)
    has_indicator = level < layout.widths
    chosen = np.take_along_axis(one_hot, layout.starts + level * has_indicator, 1)
    return np.where(layout.categorical, chosen.clip(0, 1) * has_indicator, chosen).astype(np.float32)
