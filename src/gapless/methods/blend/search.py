"""The shortlist of donors that vote on a row's gaps."""

import numpy as np

from gapless.base.run import generator
from gapless.base.threads import slices, thread_map
from gapless.data.layout import Layout
from gapless.methods.knn import nearest

VOTERS = 28
CODE_WIDTH = 12  # a column with more levels is searched by random codes of this length


class Search:
    """Finds each row's nearest completed donors, over the columns that the row has.

    Coordinates are rounded to 1/32, which makes float32 products exact for all but extreme rows,
    so that a row's voters do not depend on its batch.
    """

    def __init__(self, layout: Layout, completed: np.ndarray) -> None:
        self.numbers = np.flatnonzero(~layout.categorical)
        self.codes = {}
        for column in np.flatnonzero(layout.categorical):
            levels = layout.levels[column]
            codes = (
                np.eye(levels) if levels <= CODE_WIDTH else generator(0, "codes").choice([-1, 1], (levels, CODE_WIDTH))
            )
            self.codes[column] = (0.8 * codes / np.linalg.norm(codes, axis=1, keepdims=True)).astype(np.float32)
        points = self._points(completed)
        self.donors = np.hstack([-2 * points, points[:, : len(self.numbers)] ** 2]).T.copy()

    def _points(self, x: np.ndarray) -> np.ndarray:
        parts = [codes[np.nan_to_num(x[:, j]).astype(int)] * ~np.isnan(x[:, [j]]) for j, codes in self.codes.items()]
        return np.round(32 * np.hstack([np.nan_to_num(x[:, self.numbers]).clip(-8, 8), *parts])) / 32

    def __call__(self, x: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """(rows, voters) donor numbers; `own` names each row's own donor, which is left out."""
        queries = np.hstack([self._points(x), ~np.isnan(x[:, self.numbers])])
        count = max(1, min(VOTERS, self.donors.shape[1] - (own is not None)))

        def search(part: slice) -> np.ndarray:
            distances = queries[part] @ self.donors
            rows = np.arange(len(distances))
            if own is not None:
                distances[rows, own[part]] = np.inf
            return nearest(distances, rows, count)[0]

        return np.concatenate(list(thread_map(search, slices(len(x), min(512, 2**21 // self.donors.shape[1])))))
