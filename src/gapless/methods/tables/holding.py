"""Choose the observed cells on which a table's model is judged."""

import numpy as np

HELD_SHARE = 0.1
MOST_HELD = 12_000  # cells; more would not make the weights or the intervals any surer
FEWEST_OBSERVED = 20  # a column with fewer values needs them all


def hold_out(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Held-out cells should be as hard to fill as the gaps are, and no harder.

    So a fifth of the complete rows lose what the incomplete ones lack. The others lose as few cells each as the share
    allows, either in columns that have gaps or in those that have none yet, and never in both.
    """
    seen = ~np.isnan(x)
    rows, columns = x.shape
    share, gapless = min(HELD_SHARE, MOST_HELD / max(1, seen.sum())), seen.all(0)
    chosen_kind = gapless == (rng.random((rows, 1)) < gapless.mean())
    places = np.where(chosen_kind, rng.random(x.shape, np.float32), 2).argsort(1).argsort(1)
    held = chosen_kind & (places < np.floor(share * columns + rng.random((rows, 1))))
    whole, shapes = np.flatnonzero(seen.all(1)), ~seen[~seen.all(1) & seen.any(1)]
    if len(shapes):
        count = min(len(whole) // 5, int(MOST_HELD / 2 / shapes.sum(1).mean()))
        held[rng.permutation(whole)[:count]] = shapes[rng.integers(len(shapes), size=count)]
    return seen & held & (seen.sum(0) >= FEWEST_OBSERVED)
