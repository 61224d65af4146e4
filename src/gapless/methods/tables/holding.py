"""Choose the observed cells on which a table's model is judged."""

import numpy as np

HELD_SHARE = 0.1
MOST_HELD = 12_000  # cells; more would not make the weights or the intervals any surer
FEWEST_OBSERVED = 20  # a column with fewer values needs them all


def hold_out(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A fifth of the complete rows lose what the incomplete ones lack, so that they are as hard to fill.
    Cells are also scattered over the other rows, which judges the columns that have no gaps yet."""
    seen = ~np.isnan(x)
    held = rng.random(x.shape) < min(HELD_SHARE, MOST_HELD / max(1, seen.sum()))
    whole, shapes = np.flatnonzero(seen.all(1)), ~seen[~seen.all(1) & seen.any(1)]
    if len(shapes):
        count = min(len(whole) // 5, int(MOST_HELD / 2 / shapes.sum(1).mean()))
        held[rng.permutation(whole)[:count]] = shapes[rng.integers(len(shapes), size=count)]
    return seen & held & (seen.sum(0) >= FEWEST_OBSERVED)
