"""Draws from similar rows, for the columns where held-out values show that they beat the regressions.

Real tables have designs, near-duplicates and local structure that no list of terms describes. Trees, grown on the
other columns and on the regressions' predictions, say which observed rows are like a row with a gap. A donor gives its
value, or its residual added to the row's own prediction.
"""

from dataclasses import dataclass, replace

import numpy as np

from gapless.methods.tables.draws.amounts import Amount
from gapless.methods.tables.draws.conditionals import Conditional, pick
from gapless.methods.tables.draws.families import Family
from gapless.methods.tables.draws.forest import Forest
from gapless.methods.tables.draws.rows import Rows, View
from gapless.methods.tables.draws.variables import Role

TRIAL_TREES, TREES = 6, 16
CANDIDATES = 18  # donors looked at for a gap
RIVAL_TRIALS = 32
SHARPNESSES = (0, 2, 6)  # a donor weighs as the number of leaves that it shares with the row, to one of these powers
MOST_PREDICTIONS = 4
MARGIN = 0.03  # of the range of the donors' predictions
TOLERANCE = 1.03  # so much farther off, more donors are still preferred to fewer, and residuals to values
FEWEST_ROWS, MOST_ROWS = 40, 8_000
HELD_OUT, MOST_HELD_OUT = 0.3, 800
LEAST_GAIN, EVIDENCE = 0.04, 2  # donors must come this share nearer than the regressions, and so many standard errors


@dataclass(frozen=True)
class Donors:
    guide: Family  # at its mode; its predictions are inputs of the trees
    features: np.ndarray
    forest: Forest
    leaves: np.ndarray  # (donors, trees)
    members: np.ndarray  # the donors, leaf by leaf
    starts: np.ndarray  # of each node's members
    reach: tuple[float, float]  # the donors' lowest and highest prediction
    values: np.ndarray
    residuals: np.ndarray | None  # in the guide's standard deviations; NaN at a spike
    sharpness: int = 0

    def draw(self, view: View, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`weights` is a Bayesian bootstrap of the donors. A number predicted beyond all theirs keeps its draw."""
        x = _inputs(view, self.guide, self.features)
        donors, shared = self.candidates(self.forest.leaves(x), rng)
        chosen = pick(donors, np.log(weights[donors]) + self.sharpness * np.log(shared), rng)
        beyond = ((x[0] < self.reach[0]) | (x[0] > self.reach[1])) & bool(self.guide.rest.regressions)
        return np.where(beyond, view.values(self.guide.column), self.given(view, chosen[:, None])[:, 0])

    def candidates(self, leaves: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Random members of the rows' leaves, and how many of those leaves each is in."""
        leaf = leaves[:, np.arange(CANDIDATES) % self.forest.trees]
        start = self.starts[leaf]
        donors = self.members[start + (rng.random(leaf.shape) * (self.starts[leaf + 1] - start)).astype(int)]
        return donors, (self.leaves[donors] == leaves[:, None]).sum(2)

    def given(self, view: View, donors: np.ndarray) -> np.ndarray:
        if self.residuals is None or not isinstance(rest := self.guide.rest, Amount):
            return self.values[donors]
        (mean, deviation), residuals = rest.moments(view), self.residuals[donors]
        moved = rest.value(mean + deviation * residuals)[0].clip(self.values.min(), self.values.max())
        return np.where(np.isnan(residuals), self.values[donors], moved)


def choose_donors(
    rows: Rows, guide: Family, rival: Conditional, without: frozenset[int], rng: np.random.Generator
) -> Donors | None:
    """`rows` is one chain, in random order. None if the rival does about as well on rows that the trees did not see."""
    view = rows.view(~rows.missing[guide.column])
    view, features = View(rows, view.rows[:MOST_ROWS]), rows.columns.features_without([guide.column, *without])
    ordered = np.array([bool(variable.order) for variable in rows.columns.variables])[rows.columns.owner[features]]
    roles = rows.columns.roles[features]
    features = features[(roles == Role.MAIN) | (ordered & (roles == Role.OTHER))]
    if len(view.rows) < FEWEST_ROWS or not len(features) or not guide.regressions:
        return None
    held = min(MOST_HELD_OUT, int(HELD_OUT * len(view.rows)))
    trial, probes = _grow(view, guide, features, TRIAL_TREES, held, rng), View(rows, view.rows[:held])
    trials = rival.own.quantile(probes, rng.standard_normal((1, held, RIVAL_TRIALS)))
    to_beat = _distances(probes, guide.column, trials[0], rival.log_weights(probes, trials))[0]
    donors, shared = trial.candidates(trial.leaves[:held], rng)
    log_weights = np.multiply.outer(SHARPNESSES, np.log(shared)) - 100 * (donors == np.arange(held)[:, None])
    kinds = [trial] if trial.residuals is None else [trial, replace(trial, residuals=None)]
    losses = np.array([_distances(probes, guide.column, k.given(probes, donors), log_weights) for k in kinds])
    kind, sharpness = np.unravel_index((losses.mean(2) <= TOLERANCE * losses.mean(2).min()).argmax(), losses.shape[:2])
    gain = to_beat - losses[kind, sharpness]
    if gain.mean() <= LEAST_GAIN * to_beat.mean() + EVIDENCE * gain.std() / held**0.5:
        return None
    final = _grow(view, guide, features, TREES, 0, rng)
    return replace(final, residuals=None if kind else final.residuals, sharpness=SHARPNESSES[sharpness])


def _inputs(view: View, guide: Family, features: np.ndarray) -> np.ndarray:
    regressions = [*guide.rest.regressions[:1], *guide.questions][:MOST_PREDICTIONS]
    return np.concatenate([[each.predict(view)[0, :, 0] for each in regressions], view.take(features)[0]])


def _grow(view: View, guide: Family, features: np.ndarray, trees: int, held: int, rng: np.random.Generator) -> Donors:
    """The first `held` rows are donors too, but have no say in the splits."""
    x, values = _inputs(view, guide, features), view.values(guide.column)[0]
    variable, residuals = view.source.columns.variables[guide.column], None
    if variable.label and not variable.order:  # a random number for each level: on average, Gini's criterion
        targets = rng.standard_normal((trees, len(variable.distinct)))[:, np.searchsorted(variable.distinct, values)]
    else:
        targets = np.tile(variable.score(values), (trees, 1))
    if isinstance(rest := guide.rest, Amount):
        mean, deviation = rest.moments(view)
        residuals = ((variable.on(rest.scale, values[:, None]) - mean) / deviation)[0, :, 0]
        residuals[np.isin(values, guide.asked)] = np.nan
        if not len(guide.asked):
            targets[::2] = residuals
    centred = x - x.mean(1, keepdims=True)
    related = ((centred @ targets.T.astype(np.float32)) ** 2).sum(1) / ((centred**2).sum(1) + 1e-6) + 1e-12
    odds = related / related.sum() + 1 / len(x)
    forest = Forest.grow(np.ascontiguousarray(x[:, held:]), targets[:, held:], odds, rng)
    leaves = forest.leaves(x).astype(np.int32)
    starts = np.r_[0, np.bincount(leaves.ravel(), minlength=len(forest.child)).cumsum()]
    members = np.argsort(leaves.ravel(), kind="stable") // trees
    margin = MARGIN * np.ptp(x[0])
    reach = x[0].min() - margin, x[0].max() + margin
    return Donors(guide, features, forest, leaves, members, starts, reach, values, residuals)


def _distances(view: View, column: int, trials: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """How far a draw lies from each row's true value on average, for each set of weights."""
    variable, truth = view.source.columns.variables[column], view.values(column)[0][:, None]
    apart = trials != truth if variable.label else np.abs(variable.score(trials) - variable.score(truth))
    weights = np.exp(log_weights - log_weights.max(-1, keepdims=True))
    return (weights * apart).sum(-1) / weights.sum(-1)
