"""One pass of extra trees over a completed table, kept as plain arrays."""

from collections.abc import Mapping

import numpy as np

from gapless.base.threads import slices, thread_map
from gapless.codecs.layout import Layout

Arrays = dict[str, np.ndarray]
SPLIT_COLUMNS, SPLIT_ROWS = 0.4, 5  # the share of the columns tried at a node, and the rows that it needs


def grow(layout: Layout, x: np.ndarray, completed: np.ndarray, count: int, rng: np.random.Generator) -> Arrays:
    """A forest per column, from the rows that have it. A category's forest regresses on its indicators."""
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    wide = layout.one_hot(completed)
    seeds = rng.integers(2**31, size=(x.shape[1],))

    def forest(column: int) -> Arrays:
        seen = ~np.isnan(x[:, column])
        rows = np.flatnonzero(seen | ~seen.any())
        inputs = np.array(completed[rows], order="F")
        inputs[:, column] = 0
        targets = wide[rows, layout.block(column)].astype(np.float64)
        random = np.random.RandomState(seeds[column])
        with config_context(skip_parameter_validation=True):
            model = ExtraTreeRegressor(max_features=SPLIT_COLUMNS, min_samples_split=SPLIT_ROWS, random_state=random)
            trees = [model.fit(inputs, targets, check_input=False).tree_ for _ in range(count)]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = [
            np.c_[tree.children_left, tree.children_right] + root for tree, root in zip(trees, roots, strict=True)
        ]
        arrays = {
            "roots": roots,
            "children": np.concatenate(children).astype(np.int32),
            "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int16),  # negative at a leaf
            "threshold": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
            "value": np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float32),
        }
        return {f"trees.{column}.{name}": array for name, array in arrays.items()}

    return {name: array for arrays in thread_map(forest, range(x.shape[1])) for name, array in arrays.items()}


def predict(
    forests: Mapping[str, np.ndarray], layout: Layout, completed: np.ndarray, missing: np.ndarray
) -> np.ndarray:
    """One-hot predictions at the missing cells."""
    wide = np.zeros((len(completed), len(layout.owner)), np.float32)

    def descend(column: int) -> None:
        roots, children, feature, threshold, value = (
            forests[f"trees.{column}.{name}"] for name in ("roots", "children", "feature", "threshold", "value")
        )
        gaps = np.flatnonzero(missing[:, column])
        for part in slices(len(gaps), 4096):
            rows, nodes = np.repeat(gaps[part], len(roots)), np.tile(roots, len(gaps[part]))
            moving = np.arange(len(nodes))
            while len(moving := moving[feature[nodes[moving]] >= 0]):
                at = nodes[moving]
                nodes[moving] = children[at, (completed[rows[moving], feature[at]] > threshold[at]).view(np.int8)]
            wide[gaps[part], layout.block(column)] = value[nodes].reshape(-1, len(roots), value.shape[1]).mean(1)

    list(thread_map(descend, range(completed.shape[1])))
    return wide
