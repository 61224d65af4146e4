"""How much each of several predictors should count in their average.

This is stacked regression: the weights w are non-negative, sum to 1, and minimise the squared validation error.
With E the matrix of sums of products of the predictors' errors there, and a ridge penalty towards prior weights p,

    w = argmin  w' E w + penalty |w - p|²

Source: the convex combination of the super learner, as R's package targeted documents it in `metalearner_convexcomb`.
"""

import itertools

import numpy as np

JITTER = 1e-6  # of the penalty; it keeps the system solvable where two predictors make the very same errors
REWEIGHTINGS = 4  # The weights hardly move after so many.
LEAST_ERROR = 0.05  # of a column's mean error, so that a cell that is filled exactly does not count infinitely


def towards_absolute(errors: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Factors for the errors of (rows, columns), under which least squares takes a step towards least absolute errors.

    This is iteratively reweighted least squares: |e| = (e / sqrt|e|)^2, with the last stack's error under the root.
    """
    sizes = np.abs(np.where(scored, errors, 0))
    return np.asarray(1 / np.sqrt(sizes + LEAST_ERROR * sizes.sum(0) / scored.sum(0).clip(1) + 1e-12))


def stacking_weights(products: np.ndarray, prior: np.ndarray, penalty: float) -> np.ndarray:
    """`products` is E, and `prior` sums to 1. The penalty must be positive.

    Among the predictors that have a weight, the best w is proportional to cost⁻¹ 1. There are a handful of predictors,
    so every subset is tried, which is exact and spares importing SciPy's solvers.
    """
    identity = np.eye(len(prior))
    away = identity - prior  # w @ away = w - prior, since w sums to 1
    cost = products + penalty * away @ away.T + JITTER * penalty * identity
    subsets = np.array(list(itertools.product((0.0, 1.0), repeat=len(prior)))[1:])[:, :, None]
    candidates = np.linalg.solve(cost * subsets * subsets.mT + (1 - subsets) * identity, subsets)[:, :, 0]
    candidates = candidates[(candidates >= 0).all(1)]
    candidates /= candidates.sum(1, keepdims=True)
    return candidates[np.einsum("mp,pq,mq->m", candidates, cost, candidates).argmin()]
