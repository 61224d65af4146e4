"""Draws from similar rows, for the columns where held-out values show that they beat the regressions.

Real tables have designs, near-duplicates and local structure that no list of terms describes. Trees, grown on the
other columns and on the regressions' predictions, say which observed rows are like a row with a gap. A donor gives its
value, or its residual added to the row's own prediction.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gapless.methods.tables.draws.amounts import Amount
from gapless.methods.tables.draws.conditionals import Conditional, pick
from gapless.methods.tables.draws.families import Family
from gapless.methods.tables.draws.forest import Forest
from gapless.methods.tables.draws.rows import Columns, Rows, View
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
EXACT = 0.01  # standard deviations; a regression that comes far nearer than this leaves nothing to gain
FEWEST_CONTESTS, FEWEST_ODD = 5, 3
SPARSE = 12  # rows for each term
LUCK = 0.02  # donors gain up to this over a true model, as the best of their several settings is counted
OVERSHOOT = 4  # draws above the highest observed value, if all were drawn again; a true model gives about one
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
        moved = rest.value(mean + deviation * residuals)[0]
        if rest.scale.knee:  # where a residual multiplies, one from a small row can make a large row huge
            moved = moved.clip(self.values.min(), self.values.max())
        return np.where(np.isnan(residuals), self.values[donors], moved)


@dataclass(frozen=True)
class Contest:
    """Donors against a column's conditional, on observed values that the trees did not see."""

    view: View
    guide: Family
    rival: Conditional
    features: np.ndarray
    by_value: bool
    sharpness: int
    gain: float  # how much nearer the donors came, as a share
    error: float  # its standard error
    overshoots: bool  # whether the conditional's upper tail is far too long

    @property
    def skewed(self) -> bool:
        return self.view.source.columns.variables[self.guide.column].skewed

    @classmethod
    def hold(
        cls, rows: Rows, guide: Family, rival: Conditional, without: frozenset[int], rng: np.random.Generator
    ) -> "Contest | None":
        """`rows` is one chain, in random order."""
        view = View(rows, np.flatnonzero(~rows.missing[guide.column])[:MOST_ROWS])
        features, variable = _features(rows.columns, [guide.column, *without]), rows.columns.variables[guide.column]
        if len(view.rows) < FEWEST_ROWS or not len(features) or not guide.regressions:
            return None
        held = min(MOST_HELD_OUT, int(HELD_OUT * len(view.rows)))
        trial, probes = _grow(view, guide, features, TRIAL_TREES, held, rng), View(rows, view.rows[:held])
        draws = rival.own.quantile(probes, rng.standard_normal((1, held, RIVAL_TRIALS)))
        odds, skewed = rival.log_weights(probes, draws), variable.skewed
        to_beat = _averaged(_distances(probes, guide.column, draws[0]), odds)[0]
        above = _averaged(draws[0] > trial.values.max(), odds).mean() * len(view.rows)
        overshoots = skewed and (above > OVERSHOOT or _sparse(guide, trial.values))
        donors, shared = trial.candidates(trial.leaves[:held], rng)
        odds = np.multiply.outer(SHARPNESSES, np.log(shared)) - 100 * (donors == np.arange(held)[:, None])
        kinds = [replace(trial, residuals=None)]
        if trial.residuals is not None and not overshoots:
            kinds.insert(int(skewed), trial)
        losses = np.array([_averaged(_distances(probes, guide.column, k.given(probes, donors)), odds) for k in kinds])
        means = losses.mean(2)
        kind, sharpness = np.unravel_index((means <= TOLERANCE * means.min()).argmax(), means.shape)
        gains = (to_beat - losses[kind, sharpness]) / (to_beat.mean() + EXACT)
        choice = kinds[kind].residuals is None, SHARPNESSES[sharpness]
        error = gains.std() / max(1, held - 12) ** 0.5 + 1e-9  # a few gains are skewed, and understate it
        return cls(view, guide, rival, features, *choice, gains.mean(), error, bool(overshoots))

    def winner(self, favoured: bool, rng: np.random.Generator) -> Donors | None:
        """Where the whole table `favoured` donors, the regressions need the evidence, unless they keep a curve."""
        favoured = favoured and not self.rival.keeps_curve
        needed = -self.error if favoured else LEAST_GAIN + EVIDENCE * self.error
        wild = self.overshoots or (favoured and self.skewed)  # a rare huge draw hardly shows in a contest
        if self.gain <= needed and not wild:
            return None
        donors = _grow(self.view, self.guide, self.features, TREES, 0, rng)
        if wild and len(self.guide.asked):
            donors = replace(donors, reach=(-np.inf, np.inf))
        return replace(donors, residuals=None if self.by_value or wild else donors.residuals, sharpness=self.sharpness)


def favours_donors(contests: Sequence[Contest]) -> bool:
    """One column's contest is often too small to decide. Many that lean the same way are not; and where most numbers
    have spikes or odd noise, no short list of terms describes the table."""
    if len(contests) < FEWEST_CONTESTS:
        return False
    scores = np.clip([(each.gain - LUCK) / each.error for each in contests], -EVIDENCE, EVIDENCE)
    numbers = [each.rival.own for each in contests if isinstance(each.rival.own.rest, Amount)]
    odd = sum(not family.tidy or bool(family.questions) for family in numbers)
    return bool(scores.sum() > EVIDENCE * len(scores) ** 0.5) or odd >= max(FEWEST_ODD, len(numbers) / 2)


def _sparse(guide: Family, values: np.ndarray) -> bool:
    """Whether the values beside the spikes are too few for their regression, whose errors a logarithm then blows up."""
    if not len(guide.asked) or not isinstance(guide.rest, Amount):
        return False
    return bool((~np.isin(values, guide.asked)).sum() < SPARSE * len(guide.rest.mean.prior))


def _features(columns: Columns, without: list[int]) -> np.ndarray:
    """The main effects, and each ordered label's rank."""
    features = columns.features_without(without)
    roles = columns.roles[features]
    return features[(roles == Role.MAIN) | ((roles == Role.OTHER) & ~columns.numeric[features])]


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


def _distances(view: View, column: int, draws: np.ndarray) -> np.ndarray:
    """From each row's true value; for a number, on its main scale and in its own units, which analyses use."""
    variable, truth = view.source.columns.variables[column], view.values(column)[0][:, None]
    if variable.label:
        return draws != truth
    return np.abs(variable.score(draws) - variable.score(truth)) + np.abs(draws - truth) / variable.straight.unit


def _averaged(values: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max(-1, keepdims=True))
    return (weights * values).sum(-1) / weights.sum(-1)
