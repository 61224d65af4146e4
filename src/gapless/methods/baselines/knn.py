"""Fill a gap with the mean of the k nearest rows that have the value: k-nearest-neighbour imputation.

As in scikit-learn's `KNNImputer`, a row x and a donor v are compared in the columns C that both have:

    distance = sum over j in C of (x_j - v_j)^2 / |C|

Matrix products give a shortlist; exact distances then rank it, so the answer does not depend on the chunk.
"""

from functools import cached_property

import numpy as np
from pydantic import PositiveInt

from gapless.base.progress import progress
from gapless.base.settings import Settings
from gapless.base.threads import slices, thread_map
from gapless.methods.base import Method
from gapless.schema.layout import observed_mean

K = 5  # This is the default of scikit-learn, and the k of Śmieja et al.'s comparison.
ROUNDING = 1e-5  # This bounds float32's relative error in a product; a donor within it is ranked exactly.
# The rest set the speed alone, and never a fill. They were chosen by timing MNIST and narrow tables.
GROUP = 16  # Donors are first screened in groups of this many, by each group's nearest.
SPARE = 5  # A shortlist has this many places beyond those that it is expected to need.
LEAST_OBSERVED = 0.05  # That need is reckoned as if at least this share of the donors' cells were observed.
GROWTH = 4  # A shortlist that proved too short grows by this factor.
WIDE_ROW = 200  # Rows of more columns need tall products, and narrower ones need the cache.
WIDE_CELLS, NARROW_CELLS = 2**24, 2**21  # This many distances are held at a time,
FEWEST_ROWS, MOST_ROWS = 64, 512  # for a chunk of between this many rows.
EXACT_CELLS = 2**20  # This many cells of the shortlists are compared exactly at a time.


class KnnSettings(Settings):
    #: The number of neighbours.
    k: PositiveInt = K


class Neighbours:
    def __init__(self, donors: np.ndarray, k: int) -> None:
        self.donors, self.k = donors, k
        self.mean = observed_mean(donors)
        seen = ~np.isnan(donors)
        self.available = np.minimum(seen.sum(0), k)
        full = seen.all(1)
        self.order = np.argsort(~full, kind="stable")  # of the distances: complete donors first, which cost far less
        self.complete = donors if full.all() else donors[full]
        self.squares = self.complete**2
        values = np.nan_to_num(donors[~full])
        self.terms = np.hstack([values, values**2, seen[~full]])
        if full.all():
            self.shortlist = k + SPARE
        else:  # only some donors have a given column, and twice the expected number seldom falls short
            self.shortlist = int(2 * k / seen.mean().clip(LEAST_OBSERVED)) + 2 * SPARE

    def fill(self, x: np.ndarray, show: bool = False) -> np.ndarray:
        # Sorting by mask lets a chunk's rows share a product; equal rows are filled once.
        keys = np.hstack([np.packbits(np.isnan(x), axis=1), np.ascontiguousarray(x).view(np.uint8)])
        _, first, back = np.unique(keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        cells = WIDE_CELLS if x.shape[1] > WIDE_ROW else NARROW_CELLS
        chunks = slices(len(first), min(MOST_ROWS, max(FEWEST_ROWS, cells // len(self.donors))))
        filled = thread_map(lambda chunk: self._fill_chunk(x[first[chunk]]), chunks)
        return np.concatenate(list(progress(filled, "knn", show, len(chunks))))[back]

    def _fill_chunk(self, x: np.ndarray) -> np.ndarray:
        distances = self._distances(x)
        filled = np.where(np.isnan(x), self.mean, x)
        todo, count = np.flatnonzero(~np.isnan(x).all(1)), self.shortlist
        while len(todo):
            sure = np.empty(len(todo), bool)
            for part in slices(len(todo), EXACT_CELLS // (min(count, len(self.donors)) * x.shape[1])):
                rows = todo[part]
                places, bound = nearest(distances, rows, count)
                filled[rows], sure[part] = self._average(x[rows], self.order[places], bound)
            todo, count = todo[~sure], GROWTH * count
        return filled

    def _distances(self, x: np.ndarray) -> np.ndarray:
        """With gaps as 0, and s and t marking the cells that a row x and a donor v have:

        distance = (x^2 . t - 2 x . v + s . v^2) / (s . t).

        For a complete donor t is 1, and s . v^2 is shared by all rows with the same gaps.
        """
        seen = (~np.isnan(x)).astype(np.float32)
        x = np.nan_to_num(x)
        distances = np.empty((len(x), len(self.donors)), np.result_type(x, self.donors))
        to_complete, to_others = np.hsplit(distances, [len(self.complete)])
        share = 1 / seen.sum(1, keepdims=True).clip(1)
        np.matmul(-2 * share * x, self.complete.T, out=to_complete)
        new_mask = np.r_[True, (seen[1:] != seen[:-1]).any(1)]
        norms = (share * seen)[new_mask] @ self.squares.T
        for row, norm, own in zip(to_complete, new_mask.cumsum() - 1, (share * x**2).sum(1), strict=True):
            row += norms[norm]
            row += own
        np.matmul(np.hstack([-2 * x, seen, x**2]), self.terms.T, out=to_others)
        to_others += np.float32(1e-20)  # no column in common then gives infinity, not NaN
        with np.errstate(divide="ignore"):
            to_others /= seen @ self.terms[:, -x.shape[1] :].T
        return distances

    def _average(self, x: np.ndarray, shortlist: np.ndarray, bound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fills from the shortlist, and for which rows no donor beyond `bound` could change them."""
        squared = np.square(self.donors[shortlist] - x[:, None])  # (rows, shortlist, columns)
        common = squared == squared  # not NaN
        with np.errstate(invalid="ignore"):
            exact = np.fmin(np.fmax(squared, 0).sum(2) / common.sum(2), np.inf)
        order = np.lexsort((shortlist, exact))
        shortlist, exact = np.take_along_axis(shortlist, order, 1), np.take_along_axis(exact, order, 1)
        rows, columns = np.nonzero(np.isnan(x))
        values = self.donors[shortlist[rows], columns[:, None]]  # (gaps, shortlist)
        usable = ~np.isnan(values) & np.isfinite(exact)[rows]
        usable &= usable.cumsum(1, dtype=np.int32) <= self.k
        found = usable.sum(1)
        filled = x.copy()
        means = np.where(usable, values, 0).sum(1, dtype=np.float64) / found.clip(1)
        filled[rows, columns] = np.where(found > 0, means, self.mean[columns])
        rounding = ROUNDING * (np.nanmean(x**2, 1) + np.where(np.isinf(bound), 0, bound))
        near_bound = exact >= (bound - rounding)[:, None]
        unsure = (found < self.available[columns]) | (usable & near_bound[rows]).any(1)
        return filled, (np.bincount(rows, unsure, len(x)) == 0) | np.isinf(bound)


def nearest(distances: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For the given rows: their `count` nearest donors, and a distance that all others reach."""
    donors = distances.shape[1]
    groups = donors // GROUP
    candidates = np.broadcast_to(np.arange(donors), (len(rows), donors))
    if count >= donors:
        return candidates, np.full(len(rows), np.inf)
    distances = distances if len(rows) == len(distances) else distances[rows]
    if 2 * count < groups:
        closest = distances[:, : groups * GROUP].reshape(len(rows), GROUP, groups).min(1)
        members = np.argpartition(closest, count)[:, :count, None] + groups * np.arange(GROUP)
        candidates = np.hstack([members.reshape(len(rows), -1), candidates[:, groups * GROUP :]])
        distances = np.take_along_axis(distances, candidates, 1)
    best = np.argpartition(distances, count)[:, :count]
    return np.take_along_axis(candidates, best, 1), np.take_along_axis(distances, best, 1).max(1)


class Knn(Method[KnnSettings]):
    schema = KnnSettings

    def fit(self, x: np.ndarray) -> None:
        self.state = {"donors": x}

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.layout.one_hot(self.state["donors"]), self.settings.k)

    def fill(self, x: np.ndarray) -> np.ndarray:
        return self.layout.collapse(self._neighbours.fill(self.layout.one_hot(x), self.run.progress))


METHOD = Knn
