"""Choosing each column's conditional: its family, and the outcomes that weigh it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gapless.methods.tables.draws.amounts import Amount, Count
from gapless.methods.tables.draws.conditionals import Conditional, Outcome
from gapless.methods.tables.draws.families import Family, Kind, choose_family, kinds_of
from gapless.methods.tables.draws.hazards import Hazard, Pair, find_pairs
from gapless.methods.tables.draws.rows import Rows, View

LEAST_STRENGTH = 10  # an outcome's terms in the column need this sum of t², or it says too little to matter
OUTCOME_COST, CURVE_BENEFIT = 2, 8  # in log-likelihood
NEAR_MISS = 12  # in log-likelihood: an outcome that loses by less may still win beside a second
OUTCOME_WORK = 3e5  # features times rows; in a larger table one outcome is tried for a column, not two
MOST_UNLIKE = 0.25  # with more of the gaps in unknown territory, a model that learns from drawn values would drift
MOST_JUDGED = 1_000  # rows


@dataclass
class Planner:
    """Chooses conditionals from one chain's completed rows."""

    rows: Rows
    quick: bool = False  # a first round: each column's likeliest kind of model, and one outcome at most
    families: dict[tuple[int, frozenset[int], int | None], Family] = field(default_factory=dict)
    chosen: dict[tuple[int, frozenset[int]], Conditional] = field(default_factory=dict)
    hazards: dict[tuple[Pair, frozenset[int]], Hazard] = field(default_factory=dict)

    def family(self, column: int, without: frozenset[int], beside: int | None = None) -> Family:
        """Chosen on the rows where the column is observed, and `beside` too.

        Drawn values echo the model that drew them, so they would vouch for it. And given all else in a row, whether
        the column `beside` is a gap says nothing of its value, so these rows compare its conditionals fairly.
        """
        if (key := (column, without, beside)) not in self.families:
            view = self.rows.observed(column) if beside is None else self.rows.observed(column, beside)
            self.families[key] = choose_family(view, column, without, self._kinds(*key))
        return self.families[key]

    def _kinds(self, column: int, without: frozenset[int], beside: int | None) -> list[Kind]:
        """All compete in the regression on everything else. With less, a column may be nearer its marginal shape."""
        kinds = kinds_of(self.rows.columns.variables[column])
        if self.quick or len(kinds) == 1:
            return kinds[:1]
        if not without and beside is None:
            return kinds
        best = self.family(column, frozenset()).kind
        return [best] if beside is not None or best not in kinds[1:2] else kinds[:2]

    @property
    def large(self) -> bool:
        return self.rows.features.size > OUTCOME_WORK

    @property
    def tries(self) -> int:
        return 1 if self.quick or self.large else 2

    def conditional(self, column: int, without: frozenset[int]) -> Conditional:
        if (column, without) not in self.chosen:
            self.chosen[column, without] = self._best(column, without)
        return self.chosen[column, without]

    def _best(self, column: int, without: frozenset[int]) -> Conditional:
        """The best by penalised likelihood: the direct regression, or one outcome, and then perhaps a second."""
        direct = Conditional(self.family(column, without))
        if self._unlike(column) > MOST_UNLIKE:
            return direct
        ranks = self._candidates(direct.own, without)
        tried = [self._with(direct, other, without) for other in _first(ranks, self.tries)]
        for hazard in self._hazards(column, without):
            tried.append(Conditional(self.family(column, without | set(hazard.columns)), (hazard,)))
        if not tried:
            return direct
        merits = {each: self._merit(each) for each in (direct, *tried)}
        best = max(tried, key=merits.__getitem__)
        if self.tries > 1 and merits[best] > merits[direct] - NEAR_MISS:
            curved = {other: rank for other, rank in ranks.items() if rank > LEAST_STRENGTH}
            ranks = curved | self._heirs(best.own, direct.own, ranks)
            for other in _first({k: rank for k, rank in ranks.items() if k not in best.outcomes[0].columns}, 1):
                both = self._with(best, other, without)
                merits[both] = self._merit(both)
        return max(merits, key=merits.__getitem__)

    def _unlike(self, column: int) -> float:
        """The share of the column's gaps whose rows lie well beyond all that have a value, in some other column."""
        gaps, values = self.rows.missing[column], self.rows.values[0]
        if gaps.all() or not gaps.any():
            return 0
        low, high = values[:, ~gaps].min(1, keepdims=True), values[:, ~gaps].max(1, keepdims=True)
        beyond = np.abs(values[:, gaps] - (low + high) / 2) > 0.6 * (high - low)
        return float((beyond & ~self.rows.missing[:, gaps]).any(0).mean())

    def _with(self, conditional: Conditional, other: int, without: frozenset[int]) -> Conditional:
        column, left_out = conditional.own.column, without.union(*(each.columns for each in conditional.outcomes))
        outcome = self.family(other, left_out, beside=column)
        return Conditional(self.family(column, left_out | {other}), (*conditional.outcomes, outcome))

    def _heirs(self, after: Family, before: Family, ranked: dict[int, float]) -> dict[int, float]:
        """Columns that say far more once an outcome is left out. They follow from it, and inherit its curve."""
        spans = enumerate(self.rows.columns.spans)
        gains = {other: sum(_strengths(after, span)) - 2 * sum(_strengths(before, span)) for other, span in spans}
        return {other: ranked.get(other, 0) + gain / 2 for other, gain in gains.items() if gain > 2 * LEAST_STRENGTH}

    def _merit(self, conditional: Conditional) -> float:
        column = conditional.own.column
        view, span = View(self.rows, self.rows.observed(column).rows[:MOST_JUDGED]), self.rows.columns.spans[column]
        cost = conditional.own.cost + sum(_cost(each, span) for each in conditional.outcomes)
        return conditional.score(view) - cost + _benefit(conditional, span)

    @cached_property
    def _pairs(self) -> list[Pair]:
        return find_pairs(self.rows)

    def _hazards(self, column: int, without: frozenset[int]) -> list[Hazard]:
        pairs = [pair for pair in self._pairs if pair.relevance[column] > 4 and not {pair.time, pair.flag} & without]
        for pair in pairs:
            if (pair, without) not in self.hazards:
                self.hazards[pair, without] = Hazard.choose(self.rows.all(), pair, without)
        return [self.hazards[pair, without] for pair in pairs]

    def _candidates(self, own: Family, without: frozenset[int]) -> dict[int, float]:
        """Columns that depend on this one, where either model is more than a plain line, each with a rank."""
        everything = range(len(self.rows.columns.owner))
        span, plain, found = self.rows.columns.spans[own.column], _plain(own), {}
        for other in sorted(set(range(len(self.rows.missing))) - without - {own.column}):
            family = self.family(other, frozenset() if self.large else without)  # or each rule would refit them all
            linear, curved = _strengths(family, span)
            if curved or (linear > LEAST_STRENGTH and not (plain and _plain(family, alone=True))):
                found[other] = curved + (linear + _strengths(family, everything)[1]) / LEAST_STRENGTH
        return found


def _first(ranks: dict[int, float], count: int) -> list[int]:
    """The highest, less any that rank far below it."""
    best = sorted(ranks, key=ranks.__getitem__, reverse=True)[:count]
    return [each for each in best if ranks[each] > ranks[best[0]] / 4]


def _strengths(family: Outcome, span: range) -> tuple[float, float]:
    """The sums of t² of the main effects, and of the added terms, that involve these features."""
    linear = curved = 0.0
    for each in family.regressions:
        strength = each.strength * each.terms.involving(span)
        linear, curved = linear + strength[~each.added].sum(), curved + strength[each.added].sum()
    return linear, curved


def _cost(outcome: Outcome, span: range) -> float:
    return OUTCOME_COST + sum(each.terms.involving(span).sum() for each in outcome.regressions)


def _benefit(conditional: Conditional, span: range) -> float:
    """Of the doubt. Where both fit the observed rows alike, a clear curve carries better to the rows with gaps."""
    if not conditional.outcomes:
        return 0
    first = conditional.outcomes[0]
    if isinstance(first, Hazard):
        return CURVE_BENEFIT * 3 / 4
    # A regression that runs the wrong way round shows curves too, but needs unequal or odd noise as well.
    if first.tidy and _strengths(first, span)[1] > 2 * LEAST_STRENGTH:
        return CURVE_BENEFIT
    plain = _plain(first, alone=True) and _plain(conditional.own, alone=True) and not _strengths(first, span)[1]
    nested = len(conditional.own.questions) > 1 and isinstance(first.rest, Amount)  # no line fits a later question
    return 0 if plain and not nested else CURVE_BENEFIT / 2


def _plain(family: Outcome, alone: bool = False) -> bool:
    """Whether it is a linear model with normal noise or a logistic one; `alone` overlooks added terms."""
    if isinstance(family, Hazard):
        return False
    if isinstance(rest := family.rest, Count) or (isinstance(rest, Amount) and (rest.shape or rest.scale.knee)):
        return False
    return alone or (len(family.regressions) <= 1 and not any(each.added.any() for each in family.regressions))
