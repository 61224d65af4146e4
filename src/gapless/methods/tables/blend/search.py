"""The shortlist of donors that vote on a row's gaps."""

import numpy as np

from gapless.base.run import generator
from gapless.base.threads import slices, thread_map
from gapless.codecs.layout import Layout
from gapless.methods.knn import nearest

VOTERS = 28
LABEL_LENGTH = 0.8  # of a label's code, so that two labels differ about as two numbers usually do
LARGEST = 8  # standard deviations
CODE_WIDTH = 12  # a column with more levels is searched by random codes of this length
CELL = 256  # donors at most
PROBES = 16  # cells searched for each row, in which about 95% of its true voters lie


class Search:
    """Finds each row's nearest completed donors, over the columns that the row has.

    |x - v|^2 over those columns is, up to a constant for the row, [x, seen] . [-2 v, v^2]: one matrix product.

    Many donors are first sorted into cells of like ones, and a row is compared with its nearest cells alone.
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
            self.codes[column] = (LABEL_LENGTH * codes / np.linalg.norm(codes, axis=1, keepdims=True)).astype(
                np.float32
            )
        points = self._points(completed)
        cells = _cells(points) if len(points) > 2 * PROBES * CELL else [np.arange(len(points))]
        self.sizes = np.array([len(cell) for cell in cells])  # they differ by 1 at most
        self.members = np.stack([np.resize(cell, self.sizes.max()) for cell in cells])
        self.places = np.unique(self.members, return_index=True)[1]
        self.terms = np.hstack([-2 * points, points[:, : len(self.numbers)] ** 2])[self.members].mT.copy()
        self.centres = _rounded(self.terms.mean(2).T)
        self.scatters = points[self.members].var(1).sum(1)

    def _points(self, x: np.ndarray) -> np.ndarray:
        parts = [codes[np.nan_to_num(x[:, j]).astype(int)] * ~np.isnan(x[:, [j]]) for j, codes in self.codes.items()]
        return _rounded(np.hstack([np.nan_to_num(x[:, self.numbers]).clip(-LARGEST, LARGEST), *parts]))

    def __call__(self, x: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """(rows, voters) donor numbers; `own` names each row's own donor, which is left out."""
        queries = np.hstack([self._points(x), ~np.isnan(x[:, self.numbers])])
        count = max(1, min(VOTERS, len(self.places) - (own is not None)))
        cells, size = self.members.shape

        def search(part: slice) -> np.ndarray:
            rows = np.arange(len(queries[part]))
            # The mean distance to a cell's members, less their scatter, is the distance to its centre.
            scatters = (~np.isnan(x[part])).mean(1, keepdims=True) * self.scatters
            probed = nearest(queries[part] @ self.centres - scatters, rows, PROBES)[0]
            distances = self._distances(queries[part], probed)
            if own is not None:
                cell, slot = np.divmod(self.places[own[part]], size)
                row, probe = np.nonzero(probed == cell[:, None])
                distances[row, probe, slot[row]] = np.inf
            probe, slot = np.divmod(nearest(distances.reshape(len(rows), -1), rows, count)[0], size)
            return self.members[np.take_along_axis(probed, probe, 1), slot]

        batch = 1024 if cells > 1 else min(512, 2**21 // size)
        return np.concatenate(list(thread_map(search, slices(len(x), batch))))

    def _distances(self, queries: np.ndarray, probed: np.ndarray) -> np.ndarray:
        """(rows, probes, members), up to a constant for each row."""
        if len(self.terms) == 1:
            return (queries @ self.terms[0])[:, None]
        distances = np.empty((probed.size, self.members.shape[1]), np.float32)
        order = np.argsort(probed, None)
        asking, ends = queries[order // PROBES], np.bincount(probed.ravel()).cumsum().tolist()
        for terms, start, end in zip(self.terms, [0, *ends], ends, strict=False):
            distances[order[start:end]] = asking[start:end] @ terms
        distances[self.sizes[probed.ravel()] < distances.shape[1], -1] = np.inf
        return distances.reshape(*probed.shape, -1)


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.round(32 * values) / 32


def _cells(points: np.ndarray) -> list[np.ndarray]:
    """Row numbers, halved again and again across the direction in which the rows spread most."""
    cells = [np.arange(len(points))]

    def halves(cell: np.ndarray) -> list[np.ndarray]:
        centred = points[cell] - points[cell].mean(0)
        along = centred @ centred[np.square(centred).sum(1).argmax()]
        for _ in range(4):  # power iteration
            along = centred @ (along @ centred / (np.linalg.norm(along) + 1e-9))
        return np.array_split(cell[np.argsort(along, kind="stable")], 2)

    while len(cells[0]) > CELL:
        cells = [half for cell in cells for half in halves(cell)]
    return cells
