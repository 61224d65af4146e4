"""Find the values that another column determines: a subject's height, a code's name, a birth date given once.

These are approximate functional dependencies, key -> column: rows with the same key have the same value, but for a few
errors (Kivinen and Mannila, 1995, as the fastg3 library describes them). The error here is the share of pairs of rows
with one key that differ in the column. Without a dependency, a pair agrees with probability

    sum over the column's values v of n_v (n_v - 1) / (n (n - 1)),

and `chance.convincing` tests the agreement against that. A measurement is no key merely because it predicts well, as
weight does sex. So for a number, the rows with one value must also agree more often than those with neighbouring
values.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from gapless.schema.tables.rules.chance import SIGNIFICANCE, VIOLATION_RATE, convincing, most_violations
from gapless.schema.tables.rules.fields import Field

# The shares and ratios here are heuristics, with no derivation.
FEWEST_LEVELS = 10  # A model learns what fewer levels determine, and they agree with another column too easily.
IDENTIFIER_SIGNIFICANCE = 0.02  # That a record has one birth date is likely beforehand, so three records show it.
KEY_SIGNIFICANCE = IDENTIFIER_SIGNIFICANCE / 10  # A column whose role is key is tested at this level, uncorrected.
ROWS_PER_VALUE = 1.5  # A number is tried as a key only if its values have more rows than this on average,
LONE_ROWS = 0.1  # and at most this share of the rows have a value to themselves.
WRITTEN_ONCE = 0.75  # So many of the keys must have a value that is written once; a rarer note belongs to its own row.
# A number does not determine a column that has one value in over this share of the rows. The rare values mark a narrow
# part of its range, which a guess of the number would miss more often than a guess of the column itself.
USUAL_VALUE = 0.9
PAIR_VIOLATION_RATE = 1.5 * VIOLATION_RATE  # One wrong value differs from the rows on both of its sides.
SCREENING_PAIRS = 200  # This many pairs of rows rule out most columns,
SCREENING_SHARE = 0.3  # namely those that differ within a key over this share as often as between keys.
# These bound the work, whatever the table's size. A short column costs as much as one of the rows given here.
MOST_KEYS = 64
MOST_CELLS = 20_000_000
CHECK_ROWS, SORT_ROWS = 1_000, 5_000

Times = np.ndarray | None  # of the rows; given where no later row may bear on a fill


class FunctionalDependency(BaseModel, frozen=True):
    key: int
    column: int

    @property
    def name(self) -> str:
        return f"{self.column}_by_{self.key}"

    def lookup(self, values: np.ndarray, times: Times = None) -> np.ndarray:
        """Two rows: the keys in order, and the value that most of each key's rows have.
        With times, the value is the key's earliest, and a third row holds the time of that."""
        if times is not None:
            dated = np.array([values[:, self.key], values[:, self.column], times])
            return first_of_each_key(dated[:, ~np.isnan(dated).any(0)])
        pairs = values[:, [self.key, self.column]]
        pairs = np.ascontiguousarray(pairs[~np.isnan(pairs).any(1)])
        distinct, counts = np.unique(pairs.view(complex), return_counts=True)  # sorts by key, then by value
        group = np.unique(distinct.real, return_inverse=True)[1]
        majority = distinct[2 * counts > np.bincount(group, counts)[group]]
        return np.array([majority.real, majority.imag])

    def values_for(self, keys: np.ndarray, lookup: np.ndarray, times: Times = None) -> np.ndarray:
        """Each key's value; NaN for a key that the lookup lacks or, with times, did not have yet."""
        if not lookup.size:
            return np.full(len(keys), np.nan)
        places = np.searchsorted(lookup[0], keys).clip(max=lookup.shape[1] - 1)
        known = lookup[0, places] == keys
        if times is not None:
            known &= lookup[2, places] <= times
        return np.where(known, lookup[1, places], np.nan)

    def unify(self, values: np.ndarray, free: np.ndarray) -> None:
        """In place: the guesses in the rows of one observed key all become the first of them."""
        rows = np.flatnonzero(free[:, self.column] & ~free[:, self.key] & ~np.isnan(values[:, self.key]))
        _, first, which = np.unique(values[rows, self.key], return_index=True, return_inverse=True)
        values[rows, self.column] = values[rows[first[which]], self.column]


def first_of_each_key(entries: np.ndarray) -> np.ndarray:
    """A lookup from entries that may repeat a key. The earliest wins if they have times, and otherwise the first."""
    if len(entries) > 2:
        entries = entries[:, np.argsort(entries[2], kind="stable")]
    return entries[:, np.unique(entries[0], return_index=True)[1]]


def choose_keys(values: np.ndarray, free: np.ndarray, key: int, lookups: Mapping[int, np.ndarray]) -> None:
    """In place: a guessed key that contradicts its row becomes the nearest one that does not, if there is one.

    `lookups` are by the column that the key determines. Labels are ranked by frequency, so a near one is as common.
    """
    if not lookups:
        return
    known = np.unique(np.concatenate([lookup[0] for lookup in lookups.values()]))
    attributes = np.full((len(known), len(lookups)), np.nan)
    for place, lookup in enumerate(lookups.values()):
        attributes[np.searchsorted(known, lookup[0]), place] = lookup[1]
    rows, columns = np.flatnonzero(free[:, key]), list(lookups)
    observed = np.where(free[rows][:, columns], np.inf, np.nan_to_num(values[rows][:, columns], nan=np.inf))
    patterns, pattern = np.unique(observed, axis=0, return_inverse=True)
    for number, wanted in enumerate(patterns):
        fitting = known[((attributes == wanted) | np.isinf(wanted)).all(1)]
        if len(fitting) and not np.isinf(wanted).all():
            own = rows[pattern.ravel() == number]
            values[own, key] = fitting[np.searchsorted((fitting[1:] + fitting[:-1]) / 2, values[own, key])]


class Grouping:
    """The rows that share each value of one column."""

    def __init__(self, values: np.ndarray, key: int, field: Field, shuffled: np.ndarray) -> None:
        self.values, self.key, self.field = values, key, field
        rows = shuffled[~np.isnan(values[shuffled, key])]
        self.rows = rows[np.argsort(values[rows, key], kind="stable")]  # by key, and at random within one
        self.group = np.append(0, np.cumsum(np.diff(values[self.rows, key]) != 0))
        self.sizes = np.bincount(self.group)

    @cached_property
    def identifies(self) -> bool:
        return _identifies(self.values[:, self.key], self.field)

    @property
    def mostly_repeated(self) -> bool:
        return bool((self.sizes == 1).sum() <= LONE_ROWS * len(self.rows))

    def likely_columns(self, shuffled: np.ndarray) -> tuple[np.ndarray, bool]:
        """Columns that a few pairs of rows with one key leave possible, and whether any column differs in them."""
        pairs = np.flatnonzero(np.diff(self.group) == 0)
        pairs = pairs[:: len(pairs) // SCREENING_PAIRS + 1]
        first = self.values[self.rows[pairs]]
        within = np.abs(first - self.values[self.rows[pairs + 1]])  # NaN unless both rows have the column
        between = np.abs(first - self.values[shuffled[: len(pairs)]])
        differing, compared = (within > 0).sum(0), (within >= 0).sum(0)
        by_chance = (between > 0).sum(0) / (between >= 0).sum(0).clip(1)
        possible = differing <= SCREENING_SHARE * by_chance * compared + (differing == 1)
        return np.flatnonzero(possible), bool((differing > SCREENING_SHARE * compared).any())

    def determines(self, column: int, quantity: bool, candidates: int) -> bool:
        cells = self.values[self.rows, column]
        seen = ~np.isnan(cells)
        cells, group = cells[seen], self.group[seen]
        repeat = np.diff(group) == 0
        counts = np.unique(cells, return_counts=True)[1]
        if len(counts) < 2:
            return False
        broken, repeats = (np.diff(cells)[repeat] != 0).sum(), repeat.sum()
        if self.identifies and broken <= VIOLATION_RATE * len(cells) and self._written_once(seen, quantity):
            return True
        if len(self.sizes) < FEWEST_LEVELS and self.field.kind != "key":
            return False
        if self.field.measured and not self.identifies and counts.max() > USUAL_VALUE * len(cells):
            return False
        if broken > most_violations(repeats, PAIR_VIOLATION_RATE):
            return False
        chance = (counts * (counts - 1.0)).sum() / (len(cells) * (len(cells) - 1))
        if self.field.measured and not self.identifies:
            chance = max(chance, np.mean(np.diff(cells)[~repeat] == 0))
        tries, significance = (1, KEY_SIGNIFICANCE) if self.field.kind == "key" else (candidates, SIGNIFICANCE)
        return convincing(broken, repeats, chance, tries, significance)

    def _written_once(self, seen: np.ndarray, quantity: bool) -> bool:
        """Whether nearly every key has one value, where gaps at random would give some keys several.

        A quantity counts only in the key's first row. Elsewhere it is an outcome that was measured once.
        """
        written = np.bincount(self.group[seen], minlength=len(self.sizes))
        once = (written == 1) & (self.sizes > 1)
        too_few_once = once.sum() < max(2, WRITTEN_ONCE * (self.sizes > 1).sum())
        if too_few_once or (written > 1).mean() > 2 * VIOLATION_RATE:
            return False
        firsts = np.minimum.reduceat(self.rows, np.cumsum(self.sizes) - self.sizes)
        if np.isin(firsts[once], self.rows[seen]).all():
            return bool(np.log(self.sizes[once]).sum() > -np.log(IDENTIFIER_SIGNIFICANCE))
        rate, sizes = seen.mean(), self.sizes[self.sizes > 1]
        at_most_one = (1 - rate) ** sizes + sizes * rate * (1 - rate) ** (sizes - 1)
        return not quantity and convincing((written > 1).sum(), len(sizes), at_most_one.mean(), self.values.shape[1])


def find_dependencies(
    values: np.ndarray, fields: Sequence[Field], rng: np.random.Generator
) -> list[FunctionalDependency]:
    shuffled = rng.permutation(len(values))
    keys = sorted(_possible_keys(values, fields), key=lambda key: not _identifies(values[:, key], fields[key]))
    determinants: dict[int, list[int]] = {}
    checks = MOST_CELLS // max(CHECK_ROWS, len(values))
    for key in keys:
        grouping = Grouping(values, key, fields[key], shuffled)
        columns, varied = grouping.likely_columns(shuffled)
        if fields[key].measured and not grouping.identifies and not (varied and grouping.mostly_repeated):
            continue  # copies of whole rows, or a quantity with some ties
        for column in columns[columns != key][:checks].tolist():
            checks -= 1
            if fields[column].kind in ("key", "personal") and not grouping.identifies:
                continue
            if not grouping.determines(column, fields[column].kind == "number", len(keys) * len(fields)):
                continue
            # A subject's salary seems to determine all that the subject does, until two subjects earn the same.
            earlier = determinants.setdefault(column, [])
            if fields[key].kind == "key" or not set(earlier) & set(determinants.get(key, ())):
                earlier.append(key)
    return [
        FunctionalDependency(key=key, column=column)
        for key in keys
        for column in sorted(determinants)
        if key in determinants[column] and not _is_attribute(key, column, determinants, fields)
    ]


def _is_attribute(key: int, column: int, determinants: dict[int, list[int]], fields: Sequence[Field]) -> bool:
    """Whether a measurement seems to name the subject that it belongs to."""
    return fields[key].measured and column in determinants.get(key, ()) and column < key and fields[column].measured


def _possible_keys(values: np.ndarray, fields: Sequence[Field]) -> Iterator[int]:
    """Columns with many repeated values, or few in runs: keys first, then categories, then numbers from the left."""
    ranked = sorted(range(len(fields)), key=lambda column: (fields[column].kind != "key", fields[column].measured))
    found = 0
    for column in ranked[: MOST_CELLS // max(SORT_ROWS, len(values))]:
        cells, field = values[:, column], fields[column]
        ordered = np.sort(cells[~np.isnan(cells)])
        levels = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
        if levels < 2 or levels * (ROWS_PER_VALUE if field.measured else 1) >= len(ordered):
            continue
        if levels >= FEWEST_LEVELS or _identifies(cells, field):
            yield column
            found += 1
            if found == MOST_KEYS:
                return


def _identifies(cells: np.ndarray, field: Field) -> bool:
    """Whether a column is a key, or looks like one: each value in one run of rows, and numbers whole and rising."""
    if field.kind == "key":
        return True
    cells = cells[~np.isnan(cells)]
    if field.kind == "label":
        return 1 + np.count_nonzero(np.diff(cells)) == len(np.unique(cells))
    return field.kind == "number" and field.grid >= 1 and bool((np.diff(cells) >= 0).all())
