"""Extremely randomised trees (Geurts et al. 2006), all grown at once, a level at a time.

They only sort rows into leaves. scikit-learn's would do, but take longer to import than a small table's draws.
"""

from dataclasses import dataclass

import numpy as np

LEARNING = 4  # the weight of the gains so far in the odds, against that of the given ones
TRIED = 10  # features at each split
TELLING = 20  # rows; the gains of smaller nodes are mostly chance
SMALLEST_LEAF = 2
DEEPEST = 24
STRIDE = 6  # levels that rows go down before those in a leaf are set aside
# Pure nodes are cut too, evenly. In large leaves, rows of the commonest value would seem alike, and be drawn too often.
EVENNESS = 1e-7


@dataclass(frozen=True)
class Forest:
    """The first nodes are the roots. A node's children are `child` and `child + 1`; a leaf is its own child."""

    trees: int
    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray

    @classmethod
    def grow(cls, x: np.ndarray, targets: np.ndarray, odds: np.ndarray, rng: np.random.Generator) -> "Forest":
        """x is (features, rows), each tree has a row of `targets`, and `odds` are the features' of being tried.

        The odds then follow the gains of the levels so far, which finds the features that matter only in a curve.
        """
        trees, count = targets.shape
        row, y, sizes = np.tile(np.arange(count), trees), targets.astype(np.float32).ravel(), np.full(trees, count)
        levels, made, gains = list[tuple[np.ndarray, ...]](), 0, np.zeros(len(x))
        while len(sizes):
            learnt = odds / odds.sum() + LEARNING * gains / (gains.sum() + 1e-12)
            feature, threshold, right, gain = _splits(x, row, y, sizes, learnt, rng)
            gains += np.bincount(feature, gain * (sizes >= TELLING), len(x))
            split = np.isfinite(threshold) & (len(levels) < DEEPEST)
            first = 2 * (split.cumsum() - 1)
            child = made + np.where(split, len(sizes) + first, np.arange(len(sizes)))
            levels.append((feature, np.where(split, threshold, np.inf), child))
            made += len(sizes)
            going = np.flatnonzero(np.repeat(split, sizes))
            node = (np.repeat(first, sizes) + right)[going]
            going = going[np.argsort(node, kind="stable")]
            row, y, sizes = row[going], y[going], np.bincount(node)
        feature, threshold, child = map(np.concatenate, zip(*levels, strict=True))
        return cls(trees, feature, threshold, child)

    def leaves(self, x: np.ndarray) -> np.ndarray:
        """Shaped (trees, rows)."""
        count = x.shape[1]
        starts, found = self.feature * count, np.repeat(np.arange(self.trees), count)
        going = np.arange(len(found))
        while len(going):
            node, row = found.take(going), going % count
            for _ in range(STRIDE):
                node = self.child.take(node) + (x.take(starts.take(node) + row) > self.threshold.take(node))
            found[going] = node
            going = going[self.child.take(node) != node]
        return found.reshape(self.trees, count)


def _splits(
    x: np.ndarray, row: np.ndarray, y: np.ndarray, sizes: np.ndarray, odds: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Each node's best of a few random cuts (at infinity if none is allowed), which rows go right, and its gain."""
    starts, nodes = sizes.cumsum() - sizes, np.arange(len(sizes))
    tried = np.searchsorted(odds.cumsum()[:-1], rng.random((TRIED, len(sizes))) * odds.sum())
    values = x.take(np.repeat(tried * x.shape[1], sizes, 1) + row)
    low, high = np.minimum.reduceat(values, starts, 1), np.maximum.reduceat(values, starts, 1)
    cuts = low + (high - low) * rng.random(low.shape, np.float32)
    right = values > np.repeat(cuts, sizes, 1)
    centred = y - np.repeat((np.add.reduceat(y, starts) / sizes).astype(np.float32), sizes)
    count = np.add.reduceat(right, starts, 1, dtype=np.float32)
    allowed = (count >= SMALLEST_LEAF) & (sizes - count >= SMALLEST_LEAF)
    gain = np.add.reduceat(right * centred, starts, 1) ** 2 / np.maximum(count * (sizes - count), 1)
    gain = allowed * (gain + EVENNESS * np.minimum(count, sizes - count) / sizes)
    best = gain.argmax(0)
    threshold = np.where(gain[best, nodes] > 0, cuts[best, nodes], np.inf)
    return tried[best, nodes], threshold, right[np.repeat(best, sizes), np.arange(len(row))], gain[best, nodes] * sizes
